"""Where the byte filters start and end a stream, and how they handle flow returns and caps."""

import base64
import bz2
import random

import pytest
from PIL import Image
from recording import decompress_streams, needs_gi, read_output, run_pipeline, run_scenario

DATA = random.Random(1).randbytes(150_000)
ENCODERS = ["base64enc", "bwtcompress"]
VIDEO_FIELDS = "format=NV12,width=64,height=48,framerate=30/1"


def write_parts(directory, parts):
    """Writes `parts` to numbered files, and returns a multifilesrc that reads them."""
    for index, part in enumerate(parts):
        (directory / f"part{index}").write_bytes(part)
    return f"multifilesrc location={directory}/part%d"


def concatenate_parts(directory, parts):
    """Writes `parts` to numbered files, and returns a concat with one filesrc for each."""
    write_parts(directory, parts)
    sources = (f"filesrc location={directory}/part{index} ! parts." for index in range(len(parts)))
    return f"{' '.join(sources)} concat name=parts"


def split_data(data):
    """Returns three parts whose boundaries are inside base64 groups."""
    return [data[:1001], data[1001:5002], data[5002:]]


def encode_data_uri(media_type, data):
    return b"data:" + media_type.encode() + b";base64," + base64.b64encode(data)


@pytest.mark.parametrize("link", ["!", "! queue !"], ids=["direct", "queue"])
@pytest.mark.parametrize(
    "caps", ["", "caps=image/{}", "caps=image/{},framerate=5/1"], ids=["none", "untimed", "timed"]
)
@pytest.mark.parametrize("image_format", ["png", "jpeg"])
def test_multifilesrc_gives_one_data_uri_per_image(tmp_path, image_format, caps, link):
    paths = [tmp_path / f"image{index}" for index in range(3)]
    for index, path in enumerate(paths):
        Image.frombytes("RGB", (8 + index, 8), DATA).save(path, image_format)
    read_output(
        f"multifilesrc location={tmp_path}/image%d {caps.format(image_format)} {link} "
        f"base64enc data-uri=true ! multifilesink location={tmp_path}/uri%d"
    )
    assert [path.read_bytes() for path in sorted(tmp_path.glob("uri*"))] == [
        encode_data_uri(f"image/{image_format}", path.read_bytes()) for path in paths
    ]


@pytest.mark.parametrize("upstream", ["", "! typefind", "! image/png", "! queue"])
def test_one_image_file_gives_one_data_uri(tmp_path, upstream):
    path = tmp_path / "image.png"
    Image.frombytes("RGB", (100, 100), DATA).save(path)
    output = read_output(f"filesrc location={path} {upstream} ! base64enc data-uri=true ! fdsink")
    assert output.count(b"data:") == 1
    assert output.partition(b",")[2] == base64.b64encode(path.read_bytes())


@pytest.mark.parametrize("link", ["!", "! queue !"], ids=["direct", "queue"])
class TestSplitFileIsOneStream:
    def test_bwtdecompress(self, tmp_path, link):
        source = write_parts(tmp_path, split_data(bz2.compress(DATA)))
        assert read_output(f"{source} {link} bwtdecompress ! fdsink") == DATA

    def test_base64dec(self, tmp_path, link):
        source = write_parts(tmp_path, split_data(base64.b64encode(DATA)))
        assert read_output(f"{source} {link} base64dec ! fdsink") == DATA

    def test_bwtcompress(self, tmp_path, link):
        source = write_parts(tmp_path, split_data(DATA))
        assert decompress_streams(read_output(f"{source} {link} bwtcompress ! fdsink")) == [DATA]

    def test_base64enc(self, tmp_path, link):
        source = write_parts(tmp_path, split_data(DATA))
        assert read_output(f"{source} {link} base64enc ! fdsink") == base64.b64encode(DATA)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([b"Zm8", b"YmFy"], b"fobar"),
        ([b"Zm8=", b"YmFy"], b"fobar"),
        ([b"Zg\n", b"", b"Zm8\n", b"YmE"], b"ffoba"),
    ],
)
def test_stream_start_ends_a_base64_text(tmp_path, parts, expected):
    assert read_output(f"{concatenate_parts(tmp_path, parts)} ! base64dec ! fdsink") == expected


def test_concat_into_bwtcompress_is_one_stream(tmp_path):
    source = concatenate_parts(tmp_path, split_data(DATA))
    assert decompress_streams(read_output(f"{source} ! bwtcompress ! fdsink")) == [DATA]


def test_concat_into_base64enc_is_one_text(tmp_path):
    source = concatenate_parts(tmp_path, split_data(DATA))
    assert read_output(f"{source} ! base64enc ! fdsink") == base64.b64encode(DATA)


@pytest.mark.parametrize(
    "parts",
    [split_data(bz2.compress(DATA)), [bz2.compress(part) for part in split_data(DATA)]],
    ids=["split-file", "complete-files"],
)
def test_concat_into_bwtdecompress_gives_all_data(tmp_path, parts):
    assert read_output(f"{concatenate_parts(tmp_path, parts)} ! bwtdecompress ! fdsink") == DATA


@needs_gi
@pytest.mark.parametrize("framing", ["stream", "frame"])
@pytest.mark.parametrize(
    ("element", "caps", "encode_input"),
    [
        ("base64enc", "application/octet-stream", bytes),
        ("base64dec", "application/x-base64", base64.b64encode),
        ("bwtcompress block-size=1", "application/octet-stream", bytes),
        ("bwtdecompress", "application/x-bzip", bz2.compress),
    ],
    ids=["base64enc", "base64dec", "bwtcompress", "bwtdecompress"],
)
def test_data_flows_after_not_linked_and_reconfigure(element, caps, encode_input, framing):
    linked_data = random.Random(2).randbytes(30_000)
    result = run_scenario(
        "relink_after_not_linked",
        description=f"{element} framing={framing}",
        caps=caps,
        is_timed=framing == "frame",
        unlinked_input=encode_input(DATA).hex(),
        linked_input=encode_input(linked_data).hex(),
    )
    assert result["flow"] == "ok"
    output = bytes.fromhex("".join(result["buffers"]))
    if element == "base64enc":
        assert output.endswith(base64.b64encode(linked_data))
    elif not element.startswith("bwtcompress"):
        assert output.endswith(linked_data)
    elif framing == "frame":
        assert decompress_streams(output)[-1] == linked_data
    else:
        # The stream's header may have been dropped while unlinked. The input is incompressible.
        assert len(output) >= len(linked_data)


@pytest.mark.parametrize(
    ("element", "encode_input", "decode_output"),
    [("bwtdecompress", bz2.compress, bytes), ("bwtcompress", bytes, bz2.decompress)],
    ids=["bwtdecompress", "bwtcompress"],
)
def test_tee_branch_prerolls_before_its_first_output(
    tmp_path, element, encode_input, decode_output
):
    # The one bzip2 block spans 586 buffers, and a queue holds 200.
    (tmp_path / "input").write_bytes(encode_input(DATA))
    read_output(
        f"filesrc location={tmp_path}/input blocksize=256 ! tee name=branches "
        f"branches. ! queue ! {element} ! filesink location={tmp_path}/output "
        f"branches. ! queue ! filesink location={tmp_path}/copy"
    )
    assert decode_output((tmp_path / "output").read_bytes()) == DATA
    assert (tmp_path / "copy").read_bytes() == encode_input(DATA)


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("feature", ["memory:NVMM", "memory:SystemMemory"])
def test_only_readable_memory_is_negotiated(encoder, feature):
    # The delay lets gst-launch-1.0 start its main loop, without which it misses a stock error.
    result = run_pipeline(
        "fakesrc num-buffers=1 sizetype=fixed sizemax=4608 filltype=zero format=time ! "
        "identity sleep-time=500000 ! "
        f"'video/x-raw({feature}),{VIDEO_FIELDS}' ! {encoder} ! fdsink"
    )
    if feature == "memory:SystemMemory":
        assert result.returncode == 0 and result.stdout, result.stderr.decode()
    else:
        assert result.returncode > 0 and not result.stdout
        assert b"capsfilter0" in result.stderr


@needs_gi
@pytest.mark.parametrize(
    "description", [*ENCODERS, "base64enc ! base64dec", "bwtcompress ! bwtdecompress"]
)
def test_system_memory_is_selected_when_upstream_also_offers_nvmm(description):
    accepted_caps = run_scenario(
        "query_sink_caps",
        description=description,
        offered_caps=f"video/x-raw(memory:NVMM),{VIDEO_FIELDS}; video/x-raw,{VIDEO_FIELDS}",
    )
    assert accepted_caps
    assert not [caps for caps in accepted_caps if "NVMM" in caps]


def test_unpadded_base64_rejects_a_change_of_caps():
    source = "fakesrc num-buffers=1 sizetype=fixed sizemax=2 filltype=zero"
    result = run_pipeline(
        f"{source} ! application/x-a ! parts. {source} ! application/x-b ! parts. "
        "concat name=parts ! base64enc padding=false ! fakesink"
    )
    assert result.returncode > 0 and b"padding=false" in result.stderr
