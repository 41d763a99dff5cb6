"""base64enc and base64dec in pipelines, compared with coreutils and Python."""

import base64
import random
import shlex
import shutil
import ssl
import subprocess
import urllib.parse

import pytest
from launch import (
    build_command,
    cpu_only,
    find_public_data,
    large,
    read_error,
    read_output,
    run_pipeline,
)

DATA = random.Random(1).randbytes(2_000_003)


def run_coreutils(arguments, data):
    return subprocess.check_output(arguments.split(), input=data)


@pytest.fixture
def build_file_pipeline(tmp_path):
    def build_pipeline(element, data):
        (tmp_path / "input").write_bytes(data)
        return f"filesrc location={tmp_path}/input ! {element} ! fdsink"

    return build_pipeline


@pytest.mark.parametrize(
    "size", [*(pytest.param(n, marks=cpu_only) for n in (0, 57, 58)), len(DATA)]
)
def test_equals_coreutils(build_file_pipeline, size):
    text = run_coreutils("base64", DATA[:size])
    assert (
        read_output(build_file_pipeline("base64enc line-length=76 final-newline=true", DATA[:size]))
        == text
    )
    assert read_output(build_file_pipeline("base64dec", text)) == DATA[:size]


def test_url_alphabet_through_a_pipe():
    text = run_coreutils("basenc --base64url -w0", DATA)
    assert read_output("fdsrc ! base64enc alphabet=url ! fdsink", DATA) == text
    assert read_output("fdsrc ! base64dec ! fdsink", text.rstrip(b"=")) == DATA


def test_mime_with_minimum_resources(build_file_pipeline):
    settings = "threads=1 device-memory=1"
    text = base64.encodebytes(DATA).replace(b"\n", b"\r\n")
    mime = "line-length=76 line-ending=crlf final-newline=true"
    assert read_output(build_file_pipeline(f"base64enc {mime} {settings}", DATA)) == text
    assert read_output(build_file_pipeline(f"base64dec {settings}", text)) == DATA


def test_pem_bundle_with_bom_and_crlf(build_file_pipeline):
    blocks = [
        ssl.DER_cert_to_PEM_cert(DATA[offset : offset + 1000]) for offset in range(0, 200_000, 1000)
    ]
    text = "\n".join(blocks).replace("\n", "\r\n").encode("utf-8-sig")
    assert read_output(build_file_pipeline("base64dec", text)) == DATA[:200_000]


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n"])
def test_openssl_output(build_file_pipeline, tmp_path, line_ending):
    def run_openssl(arguments):
        return subprocess.check_output(["openssl", *shlex.split(arguments)], cwd=tmp_path)

    subject = "-utf8 -subj /CN=Főtanúsítvány"
    run_openssl(f"req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem {subject}")
    run_openssl("pkcs12 -export -inkey key.pem -in cert.pem -out both.p12 -passout pass:")
    certificate = run_openssl("x509 -in cert.pem -outform DER")
    key = run_openssl("pkcs8 -topk8 -nocrypt -in key.pem -outform DER")
    for arguments, expected in [
        ("x509 -in cert.pem -text -nameopt utf8", certificate),
        ("pkey -in key.pem -text", key),
        ("pkcs12 -in both.p12 -nodes -passin pass:", certificate + key),
    ]:
        text = run_openssl(arguments).replace(b"\n", line_ending)
        assert read_output(build_file_pipeline("base64dec", text)) == expected


@pytest.mark.parametrize("header_line", ["## Zertifikate für alle\n", "words and no punctuation\n"])
def test_ca_bundle_with_a_long_preamble(build_file_pipeline, header_line):
    blocks = [
        f"\nRoot CA {offset}\n=======\n{ssl.DER_cert_to_PEM_cert(DATA[offset : offset + 1000])}"
        for offset in range(0, 1_000_000, 1000)
    ]
    text = header_line * 50_000 + "".join(blocks) + "End of bundle"
    assert read_output(build_file_pipeline("base64dec", text.encode())) == DATA[:1_000_000]


def test_percent_encoded_uri(build_file_pipeline):
    body = urllib.parse.quote(base64.b64encode(DATA), safe="")
    assert read_output(build_file_pipeline("base64dec", f"data:;base64,{body}".encode())) == DATA


@pytest.mark.parametrize("name", ["percent-uri.txt", "pem-preamble.pem", "pem-comment.pem"])
def test_public_case_decodes(build_file_pipeline, name):
    text = find_public_data(f"cases/b64-{name}").read_bytes()
    assert (
        read_output(build_file_pipeline("base64dec", text))
        == find_public_data("cases/payload.bin").read_bytes()
    )


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("pgp.asc", "OpenPGP"),
        ("pgp-header.asc", "OpenPGP"),
        ("uuencode-m.txt", "uuencode"),
        ("pem-one-line.txt", "PEM block is on one line"),
        ("pem-escaped.txt", "PEM block has backslash escapes"),
        ("json-string.txt", "JSON"),
        ("title-word.txt", "line 1,"),
        ("title-words.txt", "line 1,"),
    ],
)
def test_error_names_the_wrapper(build_file_pipeline, name, expected_message):
    text = find_public_data(f"cases/b64-{name}").read_bytes()
    assert expected_message in read_error(build_file_pipeline("base64dec", text))


@cpu_only
def test_data_uri_rejects_the_url_alphabet():
    message = read_error("fdsrc ! base64enc data-uri=true alphabet=url ! fakesink")
    assert "data-uri=true cannot be combined with alphabet=url" in message


@cpu_only
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_error_names_utf16(build_file_pipeline, encoding):
    assert "UTF-16" in read_error(build_file_pipeline("base64dec", "Zm9v\r\n".encode(encoding)))


def test_output_before_an_error_is_emitted(build_file_pipeline):
    text = base64.b64encode(DATA)
    result = run_pipeline(
        build_file_pipeline("base64dec", text[:2_000_000] + b"?" + text[2_000_000:])
    )
    assert result.returncode != 0
    assert "'?' at byte offset 2000000." in result.stderr.decode()
    assert result.stdout == DATA[:1_500_000]


def test_data_uri_per_frame_round_trip():
    frames = "videotestsrc num-buffers=3 pattern=ball ! pngenc"
    images = read_output(f"{frames} ! fdsink")
    uris = read_output(f"{frames} ! base64enc data-uri=true final-newline=true ! fdsink")
    uri_fields = [line.split(b",") for line in uris.splitlines()]
    assert [prefix for prefix, _ in uri_fields] == [b"data:image/png;base64"] * 3
    assert b"".join(base64.b64decode(body, validate=True) for _, body in uri_fields) == images
    assert read_output("fdsrc ! base64dec ! image/png ! fdsink", uris) == images


@cpu_only
@pytest.mark.parametrize("length", [-1, 2**31])
def test_invalid_line_length_is_rejected(length):
    assert "line-length" in read_error(f"fdsrc ! base64enc line-length={length} ! fakesink")


@large
def test_lines_and_offsets_past_4_gib(tmp_path):
    size = 3_300_000_000
    with (tmp_path / "zeros").open("wb") as file:
        file.truncate(size)
    encode = f"filesrc location={tmp_path}/zeros ! base64enc line-length=76 final-newline=true"
    text = shlex.join(build_command(f"{encode} ! fdsink"))
    decode = shlex.join(build_command("fdsrc blocksize=1048576 ! base64dec ! fdsink"))
    script = f"""
        {text} | cmp - <(base64 {tmp_path}/zeros) & encoder=$!
        ({text}; echo '?') | {decode} | cmp - {tmp_path}/zeros && wait $encoder"""
    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True)
    symbol_count = size // 3 * 4
    assert f"'?' at byte offset {symbol_count + -(-symbol_count // 76)}." in result.stderr
