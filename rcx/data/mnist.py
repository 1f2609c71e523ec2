"""MNIST and Fashion-MNIST, read as sequences of columns or rows."""

import os
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, field_validator

from rcx.data.base import Sequences, Source
from rcx.data.idx import read_idx
from rcx.errors import DataError

Scan = Literal["columns", "rows"]
FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)


class Mnist(Source):
    """Handwritten digits (LeCun, Cortes and Burges): 60,000 to train and 10,000 to test."""

    kind: ClassVar[str] = "mnist"
    tasks: ClassVar[tuple[str, ...]] = ("classify",)
    dataset: ClassVar[str] = "MNIST"  # torchvision's name for it, and for its folder
    classes: ClassVar[tuple[str, ...]] = tuple("0123456789")

    root: Path | None = Field(
        None, description="The folder that holds data sets: `$RCX_DATA`, else the user's cache."
    )
    mirror: str | None = Field(
        None, description="The address to download absent files from, instead of torchvision's."
    )
    scan: Scan | tuple[Scan, ...] = Field(
        "columns", description="What one step reads: `columns`, `rows`, or a list of both."
    )
    normalize: bool = Field(
        False, description="Centre, deskew and resize each image's ink, by its own moments."
    )

    @field_validator("mirror")
    @classmethod
    def _is_address(cls, mirror: str | None) -> str | None:
        if mirror is not None and not mirror.startswith(("http://", "https://")):
            raise ValueError("must start with http:// or https:// (for a folder, set root)")
        return mirror

    @field_validator("scan")
    @classmethod
    def _each_once(cls, scan: Scan | tuple[Scan, ...]) -> Scan | tuple[Scan, ...]:
        if isinstance(scan, tuple) and not 0 < len(scan) == len(set(scan)):
            raise ValueError("must name columns, rows, or each of them once")
        return scan

    def load(self) -> Sequences:
        paths = self._paths()
        train, test = self._read(*paths[:2]), self._read(*paths[2:])
        if train.values.shape[1:] != test.values.shape[1:]:
            raise DataError(
                f"{paths[0]} and {paths[2]} hold images of different sizes: replace the wrong one"
            )
        return replace(train, test=test)

    def _paths(self) -> list[Path]:
        """The four files, downloaded if need be."""
        from platformdirs import user_cache_path

        root = Path(self.root or os.environ.get("RCX_DATA") or user_cache_path("rcx"))
        folder = root.expanduser() / self.dataset / "raw"
        paths = [folder / (name if (folder / name).is_file() else f"{name}.gz") for name in FILES]
        if absent := [path.name for path in paths if not path.is_file()]:
            from rcx.data.download import download

            download(self.dataset, absent, folder, self.mirror)
        return paths

    def _read(self, image_path: Path, label_path: Path) -> Sequences:
        images, labels = read_idx(image_path, 3), read_idx(label_path, 1)
        count, height, width = images.shape
        scans = (self.scan,) if isinstance(self.scan, str) else self.scan
        if len(labels) != count:
            raise DataError(
                f"{image_path} holds {count:,} images and {label_path} {len(labels):,} labels: "
                "replace the wrong file"
            )
        if labels.max() >= len(self.classes):
            raise DataError(
                f"{label_path} holds the label {labels.max()}, and those of {self.dataset} end at "
                f"{len(self.classes) - 1}: replace the file"
            )
        if len(scans) > 1 and height != width:
            raise DataError(
                f"{image_path} holds images of {height} x {width}, and only squares can be read "
                "by both rows and columns: set data.scan to one of them"
            )
        pixels = images
        if self.normalize:
            from rcx.data.kernels.moments import normalize

            pixels = normalize(images)
        views = [pixels if scan == "rows" else pixels.swapaxes(1, 2) for scan in scans]
        values = np.ascontiguousarray(np.stack(views, axis=1))
        return Sequences(
            values=values,
            lengths=np.full(count, values.shape[2]),
            labels=labels.astype(np.int64),
            classes=self.classes,
            ids=np.arange(count).astype(str),
            divisor=255.0,
            images=images,
        )


class FashionMnist(Mnist):
    """Pictures of clothes (Xiao, Rasul and Vollgraf), in the sizes and format of MNIST."""

    kind: ClassVar[str] = "fashion_mnist"
    dataset: ClassVar[str] = "FashionMNIST"
    classes: ClassVar[tuple[str, ...]] = (
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    )
