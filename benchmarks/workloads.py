"""The table of workloads. A new one needs a builder under `models/`, a row here, and rows in `targets.py`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Workload:
    """`name` is also the name of the builder function in `models/<module>.py`."""

    name: str
    module: str
    title: str


WORKLOADS = {
    workload.name: workload
    for workload in (
        Workload("resnet50", "cnn", "ResNet-50, 224x224"),
        Workload("mobilenet_v2", "cnn", "MobileNetV2, 224x224"),
        Workload("transformer", "transformer", "Transformer encoder, 6 layers of width 384, 128 tokens"),
        Workload("mlp", "mlp", "MLP 32-64-64-4"),
    )
}
