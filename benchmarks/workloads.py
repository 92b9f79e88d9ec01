"""The table of workloads. A new one needs a builder under `models/`, a row here, and rows in `targets.py`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    """`name` is also the name of the builder function in `models/<module>.py`.

    A call of a training workload changes its variables, so only its first `checked_steps` losses have a reference.
    """

    name: str
    module: str
    title: str
    peers: tuple[str, ...] = ("tensorflow", "xla", "onnxruntime", "openvino")
    trains: bool = False
    checked_steps: int = 1
    rounds: int = 3


_TRAINERS = ("tensorflow", "xla")

WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("resnet50", "cnn", "ResNet-50, 224x224"),
        Workload("mobilenet_v2", "cnn", "MobileNetV2, 224x224"),
        Workload("transformer", "transformer", "Transformer encoder, 6 layers of width 384, 128 tokens"),
        Workload("mlp", "mlp", "MLP 32-64-64-4"),
        Workload("lstm", "loops", "Two LSTM layers of 128, 200 steps of 40 features"),
        Workload("stencil", "loops", "Five-point stencil with tanh, 256x256, 100 steps"),
        # Its gradients are too ill-conditioned for a second loss to meet the tolerance, and its rounds are long.
        Workload("resnet50_train", "training", "ResNet-50 training step, batch 4", _TRAINERS, trains=True, rounds=1),
        Workload(
            "mlp_train",
            "training",
            "MLP 784-256-128-10 training step, batch 32",
            _TRAINERS,
            trains=True,
            checked_steps=10,
        ),
    )
}
