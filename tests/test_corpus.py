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
    "edges": """
        edge/assert_fires edge/avg_pool_same edge/cast_truncates edge/conv_same_dilated edge/empty_reductions
        edge/gather_out_of_range edge/integer_division_by_zero edge/integer_floor_division edge/nan_in_argmax
        edge/nan_in_max edge/overflow_is_kept edge/resize_bilinear_modes edge/size_of_where
        edge/slice_masks_after_ellipsis edge/top_k_ties
    """,
}
# Under "always" the checker demands that these leave no node to the host, and writes and random ops run there.
STATEFUL = ["edge/read_keeps_its_value", "edge/seeded_random_advances"]

pytestmark = needs_corpus


def check(cases, jit):
    command = [sys.executable, "check.py", "--jit", jit, *cases]
    finished = subprocess.run(command, cwd=CORPUS, capture_output=True, text=True)
    assert (finished.stdout, finished.returncode) == (f"corpus: {len(cases)} passed, 0 failed\n", 0), finished.stderr


@pytest.mark.parametrize("jit", ["off", "always"])
@pytest.mark.parametrize("group", GROUPS)
def test_answers_match_tensorflow(group, jit):
    check(GROUPS[group].split(), jit)


@pytest.mark.parametrize("jit", ["off", "auto"])
def test_stateful_answers_match_tensorflow(jit):
    check(STATEFUL, jit)
