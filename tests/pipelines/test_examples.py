"""Runs the programs in examples/ and verifies their output. test_install.py covers new-filter/."""

import base64
import bz2
import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tarfile
import time

import numpy as np
import pytest
from launch import BUILD, SOURCE, read_output, require_elements
from PIL import Image

EXAMPLES = SOURCE / "examples"
INPUT_DATA = bytes(random.Random(1).choices(b"Hello, world\n", k=20_000))
MAZE = b"#####\nS   #\n### #\nE   #\n#####\n"
RECIPES = EXAMPLES / "recipes.sh"
SPECIAL_NAMES = ["-", "-a\\n \"b\" 'c' ! %s {} $d=(e),*\n", os.fsdecode(b"latin-\xe9")]

requires_parallel = pytest.mark.skipif(
    not shutil.which("parallel"), reason="GNU parallel is not installed"
)


@pytest.fixture(autouse=True)
def add_commands_to_path(monkeypatch):
    monkeypatch.setenv("PATH", str(BUILD.resolve() / "tools"), prepend=os.pathsep)


def run_recipe(*arguments, stdin=b""):
    return subprocess.check_output([RECIPES, *map(str, arguments)], input=stdin)


def run_failing_command(*arguments, **options):
    """Returns the standard error of a command that must exit with a failure status."""
    result = subprocess.run(arguments, stderr=subprocess.PIPE, timeout=300, **options)
    assert result.returncode > 0
    return result.stderr.decode()


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def wait_until(predicate):
    deadline = time.monotonic() + 60
    while not predicate():
        assert time.monotonic() < deadline, "timeout"
        time.sleep(0.01)


@pytest.fixture
def input_path(tmp_path):
    path = tmp_path / "in" / "a file"
    path.parent.mkdir()
    path.write_bytes(INPUT_DATA)
    return path


def test_compress_and_decompress(input_path, tmp_path):
    run_recipe("compress", input_path, tmp_path / "a.bz2")
    run_recipe("decompress", tmp_path / "a.bz2", tmp_path / "decompressed")
    assert bz2.decompress((tmp_path / "a.bz2").read_bytes()) == INPUT_DATA
    assert (tmp_path / "decompressed").read_bytes() == INPUT_DATA


def test_archive(input_path, tmp_path):
    run_recipe("archive", input_path.parent, tmp_path / "a.tar.bz2")
    with tarfile.open(tmp_path / "a.tar.bz2") as archive:
        assert archive.extractfile("./a file").read() == INPUT_DATA


def test_mail(input_path):
    text = run_recipe("mail", input_path)
    assert text[76:78] == text[-2:] == b"\r\n"
    assert bz2.decompress(base64.b64decode(text)) == INPUT_DATA


def test_data_uri(tmp_path):
    Image.new("L", (3, 3)).save(tmp_path / "a.png")
    encoded = base64.b64encode((tmp_path / "a.png").read_bytes())
    assert run_recipe("data_uri", tmp_path / "a.png") == b"data:image/png;base64," + encoded


def test_follow_log(tmp_path):
    run_recipe("follow_log", tmp_path / "log.bz2", stdin=b"a line\n")
    assert bz2.decompress((tmp_path / "log.bz2").read_bytes()) == b"a line\n"


@require_elements("gdppay")
def test_record_and_play(tmp_path):
    run_recipe("record", 3, tmp_path / "video")
    frames = read_output(
        "videotestsrc pattern=ball num-buffers=3 ! "
        "video/x-raw,format=I420,width=320,height=240 ! fdsink"
    )
    assert run_recipe("play", tmp_path / "video", "fdsink") == frames
    lines = run_recipe("play", tmp_path / "video", "checksumsink").splitlines()
    times = [float(line.split()[0].split(b":")[-1]) for line in lines]
    assert [b - a for a, b in zip(times, times[1:], strict=False)] == pytest.approx([1 / 30] * 2)


def test_stills(tmp_path):
    run_recipe("stills", 2, tmp_path)
    frames = read_output("videotestsrc num-buffers=2 ! video/x-raw,format=RGB ! fdsink")
    assert b"".join(Image.open(path).tobytes() for path in sorted(tmp_path.iterdir())) == frames


def test_solve(tmp_path):
    (tmp_path / "maze.txt").write_bytes(MAZE)
    run_recipe("solve", tmp_path / "maze.txt", tmp_path / "a.png")
    assert len(Image.open(tmp_path / "a.png").convert("RGB").getcolors()) == 3


@require_elements("vp8enc")
def test_maze_video(tmp_path):
    run_recipe("maze_video", 2, tmp_path / "a.webm")
    frames = read_output(f"filesrc location={tmp_path}/a.webm ! matroskademux ! vp8dec ! fdsink")
    assert len(frames) == 2 * 1280 * 720 * 3 // 2


@requires_parallel
@pytest.mark.parametrize("content", [INPUT_DATA, b""], ids=["text", "empty"])
def test_spread_over_two_workers(input_path, content):
    input_path.write_bytes(content)
    gpu_env = {"CUDASIM_DEVICES": "2"} if "CUDASIM" in os.environ else {"GPUS": "1"}
    output = subprocess.check_output(
        [EXAMPLES / "spread.sh", input_path, "2"], env=os.environ | gpu_env
    )
    assert subprocess.check_output(["bzip2", "-d"], input=output) == content
    assert output.count(b"BZh9") >= (2 if content else 1)


def test_c_program():
    assert (
        bz2.decompress(subprocess.check_output(BUILD / "examples/compress", input=INPUT_DATA))
        == INPUT_DATA
    )


def test_python_program():
    pytest.importorskip("gi", reason="PyGObject is not installed")
    source = "videotestsrc num-buffers=2 pattern=red ! video/x-raw,format=RGB,width=8,height=8"
    lines = subprocess.check_output([sys.executable, EXAMPLES / "data_uris.py", source])
    frames = [json.loads(line) for line in lines.splitlines()]
    assert [frame["time"] for frame in frames] == pytest.approx([0, 1 / 30])
    png = base64.b64decode(frames[1]["uri"].removeprefix("data:image/png;base64,"))
    assert Image.open(io.BytesIO(png)).getcolors() == [(64, (255, 0, 0))]


@pytest.mark.parametrize("name", SPECIAL_NAMES, ids=["dash", "syntax", "not-utf-8"])
class TestSpecialFileNames:
    @pytest.fixture(autouse=True)
    def change_directory(self, tmp_path, monkeypatch):
        for variable in ("GST_PLUGIN_PATH", "GST_REGISTRY"):
            if variable in os.environ:
                monkeypatch.setenv(variable, os.path.abspath(os.environ[variable]))
        monkeypatch.chdir(tmp_path)

    def test_files(self, name, tmp_path):
        (tmp_path / name).write_bytes(MAZE)
        run_recipe("compress", name, f"{name}.bz2")
        run_recipe("decompress", f"{name}.bz2", f"{name}.txt")
        run_recipe("solve", name, f"{name}.png")
        run_recipe("follow_log", f"{name}.log", stdin=MAZE)
        files = read_directory(tmp_path)
        assert len(files) == 5 and files[f"{name}.txt"] == MAZE
        assert bz2.decompress(files[f"{name}.bz2"]) == bz2.decompress(files[f"{name}.log"]) == MAZE
        assert Image.open(io.BytesIO(files[f"{name}.png"])).format == "PNG"
        assert bz2.decompress(base64.b64decode(run_recipe("mail", name))) == MAZE

    def test_directories(self, name, tmp_path):
        (tmp_path / name).mkdir()
        run_recipe("stills", 1, name)
        run_recipe("archive", name, f"{name}/a.tar.bz2")
        with tarfile.open(tmp_path / name / "a.tar.bz2") as archive:
            assert archive.getnames() == [".", "./00000.png"]

    @requires_parallel
    def test_spread(self, name, tmp_path):
        (tmp_path / name).write_bytes(INPUT_DATA)
        output = subprocess.check_output([EXAMPLES / "spread.sh", name, "1"])
        assert bz2.decompress(output) == INPUT_DATA

    def test_python_program(self, name, tmp_path):
        pytest.importorskip("gi", reason="PyGObject is not installed")
        Image.new("RGB", (8, 8), "red").save(tmp_path / name, "PNG")
        line = subprocess.check_output([sys.executable, EXAMPLES / "data_uris.py", "--file", name])
        png = base64.b64decode(json.loads(line)["uri"].removeprefix("data:image/png;base64,"))
        assert Image.open(io.BytesIO(png)).convert("RGB").getcolors() == [(64, (255, 0, 0))]


@pytest.mark.parametrize("mode", ["wb", "ab"])
@pytest.mark.parametrize(
    "command",
    [
        "recipes.sh mail in",
        "recipes.sh data_uri in",
        "recipes.sh compress in /dev/stdout",
        "recipes.sh follow_log /dev/stdout",
        "spread.sh empty 1",
        pytest.param("spread.sh in 1", marks=requires_parallel),
    ],
)
def test_redirected_stdout_keeps_earlier_output(command, mode, tmp_path):
    (tmp_path / "in").write_bytes(INPUT_DATA)
    (tmp_path / "empty").touch()
    script, *words = command.split()
    arguments = [EXAMPLES / script, *(tmp_path / w if w in ("in", "empty") else w for w in words)]
    expected = subprocess.check_output(arguments, input=b"a line")
    with open(tmp_path / "out", mode, buffering=0) as output:
        output.write(b"before")
        subprocess.run(arguments, input=b"a line", stdout=output, check=True)
        output.write(b"after")
    assert expected and (tmp_path / "out").read_bytes() == b"before" + expected + b"after"


@pytest.mark.parametrize(
    ("recipe", "input_name"),
    [
        ("compress", "missing"),
        ("compress", "."),
        ("archive", "missing"),
        ("decompress", "truncated"),
        ("solve", "truncated"),
        ("record", "not-a-frame-count"),
        ("maze_video", "not-a-frame-count"),
    ],
)
def test_failure_keeps_existing_output(recipe, input_name, tmp_path):
    (tmp_path / "truncated").write_bytes(bz2.compress(INPUT_DATA) + bz2.compress(INPUT_DATA)[:-20])
    (tmp_path / "out").write_bytes(b"previous")
    expected = read_directory(tmp_path)
    assert run_failing_command(RECIPES, recipe, tmp_path / input_name, tmp_path / "out")
    assert read_directory(tmp_path) == expected


@pytest.mark.parametrize("recipe", ["compress", "decompress", "solve"])
def test_directory_is_rejected_before_the_pipeline_starts(recipe, tmp_path):
    message = run_failing_command(RECIPES, recipe, tmp_path, tmp_path / "out")
    assert message == f"recipes.sh: The input {tmp_path} is a directory.\n"


def test_interrupt_keeps_existing_output(tmp_path):
    (tmp_path / "out").write_bytes(b"previous")
    with subprocess.Popen(
        [RECIPES, "compress", "/dev/stdin", tmp_path / "out"],
        stdin=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(INPUT_DATA * 20)  # Larger than a pipe, so the pipeline has started.
        process.stdin.flush()
        os.killpg(process.pid, signal.SIGINT)
    assert process.returncode != 0 and read_directory(tmp_path) == {"out": b"previous"}


def test_live_output_is_readable_before_eos(tmp_path):
    output = tmp_path / "log.bz2"
    output.write_bytes(b"previous")
    with subprocess.Popen([RECIPES, "follow_log", output], stdin=subprocess.PIPE) as process:
        process.stdin.write(b"a line\n")
        process.stdin.flush()
        wait_until(
            lambda: subprocess.run(["bzcat", output], capture_output=True).stdout == b"a line\n"
        )
    assert process.returncode == 0 and list(tmp_path.iterdir()) == [output]


def test_output_keeps_its_symlink_and_permissions(input_path, tmp_path):
    (tmp_path / "target").touch(0o640)
    (tmp_path / "link").symlink_to("target")
    expected_mode = (tmp_path / "target").stat().st_mode
    run_recipe("compress", input_path, tmp_path / "link")
    run_recipe("compress", input_path, tmp_path / "new")
    assert bz2.decompress((tmp_path / "target").read_bytes()) == INPUT_DATA
    assert (tmp_path / "target").stat().st_mode == expected_mode
    assert (tmp_path / "new").stat().st_mode == input_path.stat().st_mode


@pytest.mark.parametrize("create_link", [None, os.symlink, os.link])
def test_input_is_rejected_as_output(create_link, input_path, tmp_path):
    output = tmp_path / "link" if create_link else input_path
    if create_link:
        create_link(input_path, output)
    for recipe in ("compress", "decompress", "solve"):
        assert "also the output" in run_failing_command(RECIPES, recipe, input_path, output)
    with open(input_path, "rb") as stdin, open(output, "ab") as stdout:
        for command in (
            [RECIPES, "mail", input_path],
            [RECIPES, "data_uri", input_path],
            [RECIPES, "play", input_path, "fdsink"],
            [RECIPES, "follow_log", output],
            [EXAMPLES / "spread.sh", input_path, "1"],
            [BUILD / "examples/compress"],
        ):
            assert "also the output" in run_failing_command(*command, stdin=stdin, stdout=stdout)
    assert "also an input" in run_failing_command(RECIPES, "archive", input_path.parent, input_path)
    assert input_path.read_bytes() == INPUT_DATA


def test_missing_input_is_an_error(tmp_path):
    path = tmp_path / "missing"
    assert str(path) in run_failing_command(RECIPES, "mail", path)
    assert str(path) in run_failing_command(EXAMPLES / "spread.sh", path, "1")
    pytest.importorskip("gi", reason="PyGObject is not installed")
    for source in (["--file", path], ["filesrc", f"location={path}", "!", "pngdec"]):
        assert "Traceback" not in run_failing_command(
            sys.executable, EXAMPLES / "data_uris.py", *source
        )


def test_numpy_arrays_round_trip(monkeypatch):
    pytest.importorskip("gi", reason="PyGObject is not installed")
    monkeypatch.syspath_prepend(EXAMPLES)
    from numpy_png import encode_images

    generator = np.random.default_rng(1)
    shapes = [(1, 1), (5, 7), (5, 7, 3), (6, 8, 3), (3, 9, 4)] + [(4, 5, 3)] * 20
    images = [generator.integers(256, size=shape, dtype=np.uint8) for shape in shapes]
    images += [images[1].T, images[2][::-1, ::2], np.asfortranarray(images[4])]
    for image, png in zip(images, encode_images(images), strict=True):
        assert np.array_equal(Image.open(io.BytesIO(png)), image)


def test_numpy_program(tmp_path):
    pytest.importorskip("gi", reason="PyGObject is not installed")
    command = [sys.executable, EXAMPLES / "numpy_png.py", tmp_path / "image.npy"]
    image = np.arange(45, dtype=np.uint8).reshape(3, 5, 3)
    np.save(command[-1], image)
    assert np.array_equal(Image.open(io.BytesIO(subprocess.check_output(command))), image)
    assert "GPF_BACKEND" in run_failing_command(*command, env=os.environ | {"GPF_BACKEND": "x"})
    np.save(command[-1], image.astype(np.float32))
    assert "dtype float32" in run_failing_command(*command)
