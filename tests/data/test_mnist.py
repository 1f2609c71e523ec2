import gzip
import hashlib
import socket
import struct
import subprocess
import sys
import threading
import tracemalloc
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pydantic import ValidationError
from scipy import ndimage

from rcx.data import download
from rcx.data.idx import read_idx
from rcx.data.kernels.moments import normalize
from rcx.data.mnist import FILES, FashionMnist, Mnist
from rcx.errors import ConfigError, DataError

RNG = np.random.default_rng(0)
ARRAYS = dict(
    zip(
        FILES,
        [
            RNG.integers(0, 256, (20, 28, 28), np.uint8),
            np.arange(20, dtype=np.uint8) % 10,
            RNG.integers(0, 256, (6, 28, 28), np.uint8),
            np.arange(6, dtype=np.uint8),
        ],
        strict=True,
    )
)


def header(*shape):
    return bytes([0, 0, 8, len(shape)]) + struct.pack(f">{len(shape)}I", *shape)


def idx(array):
    return header(*array.shape) + array.tobytes()


PACKED = {f"{name}.gz": gzip.compress(idx(array)) for name, array in ARRAYS.items()}


def write_set(root, dataset="MNIST", suffix=".gz", pack=gzip.compress, changes=None):
    folder = root / dataset / "raw"
    folder.mkdir(parents=True)
    for name, array in (ARRAYS | (changes or {})).items():
        (folder / f"{name}{suffix}").write_bytes(pack(idx(array)))
    return folder


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_files_are_read_packed_or_not_whatever_their_name(tmp_path, suffix, pack):
    write_set(tmp_path, suffix=suffix, pack=pack)
    data = Mnist(root=tmp_path, scan=["columns", "rows"]).load()
    for part, images, labels in [(data, *FILES[:2]), (data.test, *FILES[2:])]:
        assert part.values.dtype == np.uint8
        assert part.divisor == 255
        np.testing.assert_array_equal(part.values[:, 0, 5], ARRAYS[images][:, :, 5])
        np.testing.assert_array_equal(part.values[:, 1], ARRAYS[images])
        np.testing.assert_array_equal(part.images, ARRAYS[images])
        np.testing.assert_array_equal(part.labels, ARRAYS[labels])
        assert set(part.lengths) == {28}


def test_fashion_has_its_own_folder_and_classes_under_rcx_data(tmp_path, monkeypatch):
    write_set(tmp_path, "FashionMNIST")
    monkeypatch.setenv("RCX_DATA", str(tmp_path))
    data = FashionMnist().load()
    assert data.classes[data.labels[9]] == "Ankle boot"
    assert data.values.shape == (20, 1, 28, 28)


def test_files_that_are_there_need_no_torch(tmp_path):
    write_set(tmp_path)
    code = (
        "import sys; from rcx.data.mnist import Mnist; Mnist(root=sys.argv[1]).load();"
        "assert not {'torch', 'torchvision', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def test_real_mnist(real_data):
    data = Mnist(root=real_data).load()
    assert (len(data), len(data.test)) == (60_000, 10_000)
    assert list(data.labels[:5]) == [5, 0, 4, 1, 9]
    assert data.values.mean() / data.divisor == pytest.approx(0.1307, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({FILES[1]: np.zeros(19, np.uint8)}, "20 images .* 19 labels"),
        ({FILES[3]: np.full(6, 10, np.uint8)}, "the label 10"),
        ({FILES[2]: np.zeros((6, 9, 9), np.uint8)}, "different sizes"),
        ({FILES[0]: np.zeros((20, 9, 8), np.uint8)}, "9 x 8"),
        ({FILES[0]: ARRAYS[FILES[1]]}, "not an IDX file of bytes in 3"),
    ],
)
def test_files_that_do_not_belong_together_are_refused(tmp_path, changes, message):
    write_set(tmp_path, changes=changes)
    with pytest.raises(DataError, match=message):
        Mnist(root=tmp_path, scan=["rows", "columns"]).load()


@pytest.mark.parametrize("keys", [{"scan": []}, {"scan": ["rows", "rows"]}, {"mirror": "data/"}])
def test_bad_keys_are_refused(keys):
    with pytest.raises(ValidationError, match="must"):
        Mnist(**keys)


@settings(max_examples=200)
@given(arrays(np.uint8, array_shapes(max_dims=3, max_side=4)), st.booleans(), st.data())
def test_a_damaged_file_gives_its_own_bytes_or_a_clear_error(tmp_path, array, packed, data):
    content = bytearray(gzip.compress(idx(array)) if packed else idx(array))
    start = data.draw(st.integers(0, len(content)))
    content[start : start + data.draw(st.integers(0, 8))] = data.draw(st.binary(max_size=8))
    path = tmp_path / "file"
    path.write_bytes(content)
    try:
        found = read_idx(path, array.ndim)
    except DataError as error:
        assert str(path) in str(error)
        assert content not in (idx(array), gzip.compress(idx(array)))
    else:
        assert idx(found) == (idx(array) if packed else content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (header(2**32 - 1, 2**32 - 1, 2**32 - 1), "claims"),
        (header(0, 2**32 - 1, 2**32 - 1), "claims"),
        (header(1_000_000, 28, 28) + bytes(100), "fewer"),
        (gzip.compress(header(1, 28, 28) + bytes(30_000_000), 1), "more"),
    ],
    ids=["huge", "empty", "short", "bomb"],
)
def test_a_forged_header_is_refused_in_little_memory(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(DataError, match=message):
            read_idx(tmp_path / "file", 3)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def moments(image):
    points = np.indices(image.shape).reshape(2, -1)
    weights = image.ravel().astype(float)
    return np.average(points, 1, weights), np.cov(points, aweights=weights, ddof=0)


@given(arrays(np.uint8, st.tuples(st.integers(1, 9), st.integers(1, 9))))
def test_normalize_equals_an_affine_warp_by_scipy(image):
    found = normalize(image[None])[0]
    if not image.any():
        assert not found.any()
        return
    middle, covariance = moments(image)
    spread = np.array([6, 4.5]) / 28 * image.shape
    matrix = np.linalg.cholesky(covariance + np.eye(2) / 12) / spread
    offset = middle - matrix @ (np.array(image.shape) - 1) / 2
    expected = ndimage.affine_transform(image * 1.0, matrix, offset, order=1, mode="grid-constant")
    np.testing.assert_allclose(found, expected, atol=0.5001, rtol=0)


def test_normalize_sets_a_leaning_blob_upright_and_keeps_the_original_for_figures(tmp_path):
    y, x = np.indices((28, 28)) - 12.0
    blob = np.where((y / 8) ** 2 + ((x - 0.5 * y) / 4) ** 2 < 1, 255, 0).astype(np.uint8)
    write_set(tmp_path, changes={FILES[2]: np.stack([blob] * 6)})
    test = Mnist(root=tmp_path, scan="rows", normalize=True).load().test
    middle, covariance = moments(test.values[0, 0])
    np.testing.assert_allclose(middle, 13.5, atol=0.05)
    np.testing.assert_allclose(covariance, np.diag([6**2, 4.5**2]), atol=1)  # interpolation blurs
    np.testing.assert_array_equal(test.images[0], blob)


class Mirror(BaseHTTPRequestHandler):
    """Serves the small set; the first part of a path names the fault of its last file."""

    def do_GET(self):
        _, fault, name = self.path.split("/")
        self.server.asked.add(name)
        fault = fault if name.startswith(FILES[3]) else "sound"
        if fault == "forbidden":
            return self.send_error(403)
        if fault == "silent":
            return self.server.over.wait()
        body = b"<html>Sign in</html>" if fault == "html" else PACKED[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault in ("half", "stalled") else body)
        return self.server.over.wait() if fault == "stalled" else None

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    """A loopback server, whose files the real torchvision takes for the published ones."""
    published = pytest.importorskip("torchvision.datasets").MNIST
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.asked, server.over = set(), threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}"
    assert {name for name, _ in published.resources} == set(PACKED)
    checksums = [(name, hashlib.md5(body).hexdigest()) for name, body in PACKED.items()]
    monkeypatch.setattr(published, "resources", checksums)
    monkeypatch.setattr(published, "mirrors", [f"{server.url}/forbidden/", f"{server.url}/sound/"])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    thread = threading.Thread(target=server.serve_forever, args=[0.01])
    thread.start()
    yield server
    server.over.set()
    server.shutdown()
    server.server_close()
    thread.join()


def test_absent_files_alone_are_downloaded_from_the_first_mirror_that_works(tmp_path, mirror):
    folder = write_set(tmp_path)
    absent = {f"{FILES[0]}.gz", f"{FILES[3]}.gz"}
    for name in absent:
        (folder / name).unlink()
    data = Mnist(root=tmp_path).load()
    assert mirror.asked == absent
    assert {path.name for path in folder.iterdir()} == set(PACKED)
    np.testing.assert_array_equal(data.images, ARRAYS[FILES[0]])


@pytest.mark.parametrize("fault", ["forbidden", "silent", "stalled", "html", "half"])
def test_a_bad_mirror_gives_a_clear_error_and_leaves_nothing_bad(
    tmp_path, mirror, monkeypatch, fault
):
    folder = tmp_path / "MNIST" / "raw"
    with monkeypatch.context() as patch, pytest.raises(DataError) as caught:
        patch.setattr(download, "PATIENCE", 0.5)
        Mnist(root=tmp_path, mirror=f"{mirror.url}/{fault}").load()
    assert f"{FILES[3]}.gz into {folder}" in str(caught.value)
    assert all(path.read_bytes() == PACKED[path.name] for path in folder.iterdir())
    assert socket.getdefaulttimeout() is None
    assert len(Mnist(root=tmp_path, mirror=f"{mirror.url}/sound/").load().test) == 6


def test_a_root_that_cannot_be_written_is_named(tmp_path, mirror):
    (tmp_path / "file").touch()
    with pytest.raises(DataError, match=r"set data\.root"):
        Mnist(root=tmp_path / "file").load()


def test_without_torchvision_the_error_names_the_extra_and_the_files(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torchvision.datasets", None)
    with pytest.raises(ConfigError, match=rf"\[torch\].*{FILES[0]}\.gz.*raw"):
        Mnist(root=tmp_path).load()
