"""Real models, replayed through the public API by the corpus's own checker against TensorFlow's recorded answers."""

import subprocess
import sys

import pytest

from tests.corpus import CORPUS, needs_corpus

GROUPS = {
    "applications": """
        models/basic_pitch_nmp models/cnn_vad models/fsrcnn_x2 models/unity_gridworld
    """,
    "exports": """
        models/VarsAndArithmeticObjectGraph models/serving_matrix_half_plus_two models/tf2onnx_ae0
        models/tf2onnx_fc-layers models/tf2onnx_regression_frozen models/tf2onnx_regression_saved_model
        models/tract_plus3 models/x_plus_y_v2_debuginfo
    """,
    "odd_exports": """
        models/AssetModule models/control_flow_v1_saved_model models/mlnet_primitive_input_test models/mlnet_shape_test
        models/mlnet_types_test models/serving_counter models/tf2onnx_gru models/tf2onnx_lstm
        models/tf2onnx_redundant_inputs
    """,
    "streaming": "models/dtln_denoise",
    "loops": "models/mtcnn models/thai_wordseg_bigru",
    "training": """
        models/fsrcnn_x3_train models/mlnet_cifar models/mlnet_mnist_conv_train models/mlnet_mnist_lr_model
        models/pensieve_a3c_train models/tf2onnx_regression_checkpoint
    """,
}

pytestmark = needs_corpus


def check(cases, jit):
    command = [sys.executable, "check.py", "--jit", jit, *cases]
    finished = subprocess.run(command, cwd=CORPUS, capture_output=True, text=True)
    assert (finished.stdout, finished.returncode) == (f"corpus: {len(cases)} passed, 0 failed\n", 0), finished.stderr


@pytest.mark.parametrize("jit", ["off", "always"])
@pytest.mark.parametrize("group", GROUPS)
def test_answers_match_tensorflow(group, jit):
    check(GROUPS[group].split(), jit)


@pytest.mark.parametrize("jit", ["off", "auto", "always"])
def test_every_edge_case_matches_tensorflow(jit):
    check([f"edge/{folder.name}" for folder in sorted((CORPUS / "edge").iterdir())], jit)
