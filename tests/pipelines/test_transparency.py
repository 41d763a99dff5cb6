"""Differential test: an encoder followed by its decoder gives the same result as `queue`.

In each pipeline description, {x} is the round trip or `queue`, and {media} is the input directory.
"""

import base64
import hashlib
import itertools
import random
import re
import wave
from dataclasses import replace
from functools import cache

import pytest
from PIL import Image
from recording import SECOND, has_element, needs_gi, record_buffers, run_scenario

ROUND_TRIPS = {
    "bzip2": "bwtcompress ! bwtdecompress",
    "base64": "base64enc ! base64dec",
    "gzip": "gpugzipenc ! gpugzipdec",
}
COMPOUND_ROUND_TRIPS = {
    "nested": "bwtcompress ! base64enc ! base64dec ! bwtdecompress",
    "bzip2-queue": "bwtcompress ! queue ! bwtdecompress",
    "base64-queue": "base64enc ! queue ! base64dec",
}

VIDEO_CAPS = "video/x-raw,format=I420,width=64,height=48,framerate=30/1"
AUDIO_CAPS = "audio/x-raw,format=S16LE,layout=interleaved,rate=48000,channels=1"
STEREO_CAPS = "audio/x-raw,format=S16LE,layout=interleaved,rate=8000,channels=2"
VIDEO_SOURCE = "videotestsrc num-buffers=12 horizontal-speed=3"
AUDIO_SOURCE = "audiotestsrc num-buffers=10"
VIDEO = f"{VIDEO_SOURCE} ! {VIDEO_CAPS}"
AUDIO = f"{AUDIO_SOURCE} ! {AUDIO_CAPS}"
STEREO = f"{AUDIO_SOURCE} freq=300 ! {STEREO_CAPS}"
VP8 = f"{VIDEO} ! vp8enc deadline=1 threads=1 keyframe-max-dist=5"
H264 = f"{VIDEO} ! x264enc threads=1 key-int-max=6 bframes=2 b-adapt=false"
H264_BYTE_STREAM = f"{H264} ! video/x-h264,stream-format=byte-stream,alignment=au"
FILE = "filesrc location={media}/random.bin"
RTP_OPTIONS = "ssrc=1 seqnum-offset=0 timestamp-offset=0"
AES_OPTIONS = f"key={'1f' * 16} iv={'e9' * 16} per-buffer-padding=false"


def concatenate(*sources):
    return " ".join(f"{source} ! parts." for source in sources) + " concat name=parts"


def concatenate_files(*names):
    return concatenate(*(f"filesrc location={{media}}/{name}" for name in names))


# Compared by buffer: bytes, caps, timestamps, running time and flags.
FRAME_CASES = {
    "videotestsrc": f"{VIDEO} ! {{x}}",
    "videotestsrc-offset": f"{VIDEO_SOURCE} timestamp-offset={SECOND} ! {VIDEO_CAPS} ! {{x}}",
    "videoconvert": f"{VIDEO} ! videoconvert ! video/x-raw,format=RGBA ! {{x}}",
    "videoscale": f"{VIDEO} ! videoscale ! video/x-raw,width=32,height=24 ! {{x}}",
    "videorate": f"{VIDEO} ! videorate ! video/x-raw,framerate=60/1 ! {{x}}",
    "videocrop": f"{VIDEO} ! videocrop left=16 top=8 ! {{x}}",
    "videoflip": f"{VIDEO} ! videoflip method=clockwise ! {{x}}",
    "rawvideoparse": f"{FILE} ! rawvideoparse width=32 height=24 ! {{x}}",
    "vp8enc": f"{VP8} ! {{x}}",
    "vp8enc-vp8dec": f"{VP8} ! {{x}} ! vp8dec",
    "vp9enc": f"{VIDEO} ! vp9enc deadline=1 threads=1 ! {{x}}",
    "theoraenc-theoradec": f"{VIDEO} ! theoraenc ! {{x}} ! theoradec",
    "jpegenc": f"{VIDEO} ! jpegenc ! {{x}}",
    "pngenc-pngdec": f"{VIDEO} ! videoconvert ! pngenc ! {{x}} ! pngdec",
    "x264enc-avc": f"{H264} ! video/x-h264,stream-format=avc ! {{x}}",
    "x264enc-avc-decoded": f"{H264} ! video/x-h264,stream-format=avc ! {{x}} ! avdec_h264",
    "x264enc-byte-stream": f"{H264_BYTE_STREAM} ! {{x}}",
    "x264enc-byte-stream-decoded": f"{H264_BYTE_STREAM} ! {{x}} ! avdec_h264",
    "h264parse-nal": f"{H264_BYTE_STREAM} ! h264parse ! video/x-h264,alignment=nal ! {{x}}",
    "opusenc": f"{AUDIO} ! opusenc ! {{x}}",
    "vorbisenc": f"{AUDIO} ! audioconvert ! vorbisenc ! {{x}}",
    "flacparse": f"{AUDIO} ! flacenc ! flacparse ! {{x}}",
    "mpegaudioparse": f"{AUDIO} ! lamemp3enc ! mpegaudioparse ! {{x}}",
    "aacparse": f"{AUDIO} ! voaacenc ! aacparse ! {{x}}",
    "rtpvp8pay": f"{VP8} ! rtpvp8pay mtu=200 {RTP_OPTIONS} ! {{x}}",
    "rtpvrawpay": f"{VIDEO} ! rtpvrawpay {RTP_OPTIONS} ! {{x}} ! rtpvrawdepay",
    "rtpopuspay": f"{AUDIO} ! opusenc ! rtpopuspay {RTP_OPTIONS} ! {{x}} ! rtpopusdepay",
    "rtpL16pay": f"{AUDIO} ! audioconvert ! rtpL16pay {RTP_OPTIONS} ! {{x}}",
    "matroskamux": f"{VP8} ! matroskamux streamable=true ! {{x}} ! matroskademux",
    "matroskademux": f"{VP8} ! matroskamux streamable=true ! matroskademux ! {{x}}",
    "gdppay": f"{VIDEO} ! gdppay ! {{x}} ! gdpdepay",
    "muxer-pad-vp8": f"{VP8} ! {{x}} ! matroskamux streamable=true ! matroskademux",
    "muxer-pad-raw-video": f"{VIDEO} ! {{x}} ! matroskamux streamable=true ! matroskademux",
    "concat-video": f"{concatenate(VIDEO, VIDEO)} ! {{x}}",
    "concat-video-formats": f"{concatenate(VIDEO, VIDEO.replace('I420', 'RGBA'))} ! {{x}}",
    "concat-mazeparse": f"{concatenate_files('maze0.txt', 'maze1.txt')} ! {{x}} ! mazeparse",
    "multifilesrc-timed": "multifilesrc location={media}/%d.png caps=image/png,framerate=5/1 ! {x}",
    "mazesrc": "mazesrc width=9 height=7 num-buffers=3 ! {x} ! mazesolve",
    "video-caps-downstream": f"{VIDEO_SOURCE} ! {{x}} ! {VIDEO_CAPS}",
}

# Compared by sample: bytes, caps and running time. Buffer boundaries may differ.
AUDIO_CASES = {
    "audiotestsrc": f"{AUDIO} ! {{x}}",
    "audiotestsrc-offset": f"{AUDIO_SOURCE} timestamp-offset={SECOND} ! {AUDIO_CAPS} ! {{x}}",
    "audio-gap": concatenate(AUDIO, f"{AUDIO_SOURCE} timestamp-offset={SECOND} ! {AUDIO_CAPS}")
    + " ! {x}",
    # The 5 buffers before the gap and the 5 after it are in one segment.
    "audio-gap-in-segment": concatenate(
        f"audiotestsrc num-buffers=5 ! {AUDIO_CAPS}",
        f"audiotestsrc num-buffers=5 timestamp-offset={SECOND} ! {AUDIO_CAPS}",
    )
    + " ! identity single-segment=true ! {x}",
    "audioconvert": f"{STEREO} ! audioconvert dithering=none ! audio/x-raw,format=S24LE ! {{x}}",
    "audioresample": f"{AUDIO} ! audioresample ! audio/x-raw,rate=44100 ! {{x}}",
    "volume": f"{AUDIO} ! volume volume=0.5 ! {{x}}",
    "non-interleaved": f"{FILE} ! rawaudioparse ! audioconvert"
    " ! audio/x-raw,layout=non-interleaved ! {x} ! audioconvert ! audio/x-raw,layout=interleaved",
    "rawaudioparse": f"{FILE} ! rawaudioparse ! {{x}}",
    "wavparse": "filesrc location={media}/audio.wav ! wavparse ! {x}",
    "wav-file": "filesrc location={media}/audio.wav ! {x} ! wavparse",
    "opusenc-opusdec": f"{AUDIO} ! opusenc ! {{x}} ! opusdec",
    "flacenc-flacparse": f"{AUDIO} ! flacenc ! {{x}} ! flacparse ! flacdec",
    "flacparse-flacdec": f"{AUDIO} ! flacenc ! flacparse ! {{x}} ! flacdec",
    "speexenc-speexdec": f"{STEREO} ! speexenc ! {{x}} ! speexdec",
    "alawenc-alawdec": f"{STEREO} ! alawenc ! {{x}} ! alawdec",
    "oggmux": f"{AUDIO} ! opusenc ! oggmux ! {{x}} ! oggdemux ! opusdec",
    "oggdemux": f"{AUDIO} ! opusenc ! oggmux ! oggdemux ! {{x}} ! opusdec",
    "flvmux": f"{AUDIO_SOURCE} ! {AUDIO_CAPS.replace('48000', '44100')} ! flvmux streamable=true"
    " ! {x} ! flvdemux",
    "audio-into-oggmux": f"{AUDIO} ! {{x}} ! opusenc ! oggmux ! oggdemux ! opusdec",
    "muxer-pad-opus": f"{AUDIO} ! opusenc ! {{x}} ! oggmux ! oggdemux ! opusdec",
    "concat-audio": f"{concatenate(AUDIO, AUDIO)} ! {{x}}",
    "concat-audio-formats": f"{concatenate(AUDIO, STEREO)} ! {{x}}",
    "audio-caps-from-encoder": f"{AUDIO_SOURCE} ! {{x}} ! opusenc ! opusdec",
    "audio-caps-downstream": f"{AUDIO_SOURCE} ! {{x}} ! {STEREO_CAPS}",
}

# Compared as one byte stream.
BYTE_CASES = {
    "filesrc": f"{FILE} ! {{x}}",
    "filesrc-num-buffers": f"{FILE} num-buffers=3 ! {{x}}",
    "filesrc-num-buffers-in-bin": f"( {FILE} num-buffers=3 ) ! {{x}}",
    "filesrc-num-buffers-identity": f"{FILE} num-buffers=3 ! identity ! {{x}}",
    "identity-eos-after": f"{FILE} ! identity eos-after=3 ! {{x}}",
    "queue2": f"{FILE} ! queue2 ! {{x}}",
    "tee": f"{FILE} ! tee ! {{x}}",
    "rndbuffersize": f"{FILE} ! rndbuffersize min=1 max=999 ! {{x}}",
    "splitfilesrc": "splitfilesrc location={media}/maze*.txt ! {x}",
    "dataurisrc": "dataurisrc uri=data:text/plain,foobar ! {x}",
    "aesenc": f"{FILE} ! aesenc {AES_OPTIONS} ! {{x}}",
    "aesdec": f"filesrc location={{media}}/random.aes ! aesdec {AES_OPTIONS} ! {{x}}",
    "filesrc-audioconvert": f"{FILE} ! {AUDIO_CAPS} ! audioconvert ! {{x}}",
    "filesrc-audioconvert-float": f"{FILE} ! {AUDIO_CAPS} ! audioconvert"
    " ! audio/x-raw,format=F32LE ! {x}",
    "filesrc-videoconvert": f"{FILE} blocksize=4608 ! {VIDEO_CAPS} ! videoconvert ! {{x}}",
    "filesrc-videoconvert-rgba": f"{FILE} blocksize=4608 ! {VIDEO_CAPS} ! videoconvert"
    " ! video/x-raw,format=RGBA ! {x}",
    # tsdemux derives timestamps from those of its input buffers, which a stream does not keep.
    "mpegtsmux": f"{H264_BYTE_STREAM} ! mpegtsmux ! {{x}} ! tsdemux",
    "y4menc": f"{VIDEO} ! y4menc ! {{x}}",
    "muxer-pad-raw-audio": f"{AUDIO} ! {{x}} ! matroskamux streamable=true ! matroskademux",
    "multifilesrc": "multifilesrc location={media}/%d.png ! {x}",
    "multifilesrc-pngdec": "multifilesrc location={media}/%d.png caps=image/png ! {x} ! pngdec",
    "concat-files": f"{concatenate_files('maze0.txt', 'random.bin', '0.png')} ! {{x}}",
    "concat-base64dec": f"{concatenate_files('fo.b64', 'bar.b64')} ! {{x}} ! base64dec",
}

# Compared as one byte stream, and by media type.
TYPEFIND_CASES = {
    "typefind": "filesrc location={media}/0.png ! typefind ! {x}",
    "typefind-in-bin": "( filesrc location={media}/0.png ! typefind ) ! {x}",
    "typefind-forced-in-bin": f"( {FILE} ! typefind force-caps=application/x-test ) ! {{x}}",
}

COMPOUND_CASES = {
    "videotestsrc",
    "vp8enc",
    "x264enc-avc",
    "audiotestsrc-offset",
    "audio-gap-in-segment",
    "opusenc-opusdec",
    "concat-audio-formats",
    "audio-caps-from-encoder",
    "concat-base64dec",
    "typefind-in-bin",
}

each_round_trip = pytest.mark.parametrize("round_trip", ROUND_TRIPS.values(), ids=ROUND_TRIPS)


def parametrize_cases(cases):
    parameters = [
        pytest.param(description, round_trip, id=f"{case_name}-{round_trip_name}")
        for case_name, description in cases.items()
        for round_trip_name, round_trip in (ROUND_TRIPS | COMPOUND_ROUND_TRIPS).items()
        if round_trip_name in ROUND_TRIPS or case_name in COMPOUND_CASES
    ]
    return pytest.mark.parametrize(("description", "round_trip"), parameters)


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    directory = tmp_path_factory.mktemp("media")
    data = random.Random(1).randbytes(4608 * 5)
    (directory / "random.bin").write_bytes(data)
    with wave.open(str(directory / "audio.wav"), "wb") as audio:
        audio.setparams((2, 2, 8000, 0, "NONE", ""))
        audio.writeframes(data)
    for index in range(3):
        Image.frombytes("RGB", (48, 40), data[index:]).save(directory / f"{index}.png")
    (directory / "fo.b64").write_bytes(base64.b64encode(b"fo").rstrip(b"="))
    (directory / "bar.b64").write_bytes(base64.b64encode(b"bar"))
    (directory / "maze0.txt").write_text("#####\n#S E#\n#####\n")
    (directory / "maze1.txt").write_text("#######\n#S#  E#\n#   ###\n#######\n")
    if has_element("aesenc"):
        encrypt = f"{FILE} ! aesenc {AES_OPTIONS}".format(media=directory)
        (directory / "random.aes").write_bytes(join_data(record_buffers(encrypt, directory)))
    return directory


@cache
def record_reference(description, media):
    buffers = record_buffers(description.format(x="queue", media=media), media)
    assert join_data(buffers), "the reference pipeline gave no data"
    return buffers


def record_pair(description, round_trip, media):
    """Returns the buffers with `round_trip` as {x}, and those with `queue`."""
    expected = record_reference(description, media)
    return record_buffers(description.format(x=round_trip, media=media), media), expected


def join_data(buffers):
    return b"".join(buffer.data for buffer in buffers)


def summarize_data(data):
    """Returns a value that compares like `data` and is short in a failure report."""
    return len(data), hashlib.sha256(data).hexdigest()[:16]


def parse_caps(caps):
    """Returns the media type and the fields of serialized caps, independent of field order."""
    if caps is None:
        return None
    media_type, *fields = re.split(r", (?=[\w-]+=)", caps)
    return media_type, dict(field.split("=", 1) for field in fields)


def summarize_frames(buffers):
    return [
        vars(replace(buffer, data=summarize_data(buffer.data), caps=parse_caps(buffer.caps)))
        for buffer in buffers
    ]


def summarize_formats(buffers):
    """Returns the caps and the data of each run of buffers with equal caps."""
    runs = itertools.groupby(buffers, lambda buffer: parse_caps(buffer.caps))
    return [(caps, summarize_data(join_data(run))) for caps, run in runs]


def compute_sample_times(buffers):
    """Returns the running time of each sample of interleaved audio, in sample periods."""
    times = []
    for buffer in buffers:
        assert buffer.running_time is not None, "a buffer has no timestamp or no TIME segment"
        rate = int(re.search(r"rate=\(int\)(\d+)", buffer.caps)[1])
        channel_count = int(re.search(r"channels=\(int\)(\d+)", buffer.caps)[1])
        sample_bits = int(re.search(r"format=\(string\)[SUF](\d+)", buffer.caps)[1])
        first_sample = round(buffer.running_time * rate / SECOND)
        sample_count = len(buffer.data) * 8 // (channel_count * sample_bits)
        times += range(first_sample, first_sample + sample_count)
    return times


@parametrize_cases(FRAME_CASES)
def test_frames_match_queue(description, round_trip, media):
    actual, expected = record_pair(description, round_trip, media)
    assert summarize_frames(actual) == summarize_frames(expected)


@parametrize_cases(AUDIO_CASES)
def test_audio_samples_match_queue(description, round_trip, media):
    actual, expected = record_pair(description, round_trip, media)
    assert summarize_formats(actual) == summarize_formats(expected)
    time_pairs = zip(compute_sample_times(actual), compute_sample_times(expected), strict=True)
    for index, (actual_time, expected_time) in enumerate(time_pairs):
        # Timestamps that are not on the sample grid may round either way.
        assert abs(actual_time - expected_time) <= 1, f"wrong running time at sample {index}"


@parametrize_cases(BYTE_CASES)
def test_bytes_match_queue(description, round_trip, media):
    actual, expected = record_pair(description, round_trip, media)
    assert summarize_data(join_data(actual)) == summarize_data(join_data(expected))


@parametrize_cases(TYPEFIND_CASES)
def test_typefound_caps_match_queue(description, round_trip, media):
    actual, expected = record_pair(description, round_trip, media)
    assert summarize_formats(actual) == summarize_formats(expected)


@each_round_trip
@pytest.mark.parametrize(
    "downstream",
    ["vp8enc deadline=1 threads=1 ! vp8dec", "matroskamux streamable=true ! matroskademux"],
    ids=["encoder", "muxer"],
)
def test_raw_video_as_a_stream_matches_queue(downstream, round_trip, media):
    stream_round_trip = round_trip.replace(" ! ", " framing=stream ! ")
    actual, expected = record_pair(f"{VIDEO} ! {{x}} ! {downstream}", stream_round_trip, media)
    assert summarize_formats(actual) == summarize_formats(expected)
    assert [buffer.running_time for buffer in actual] == [
        buffer.running_time for buffer in expected
    ]


def run_scenario_pair(name, description, round_trip, media, **arguments):
    """Returns the buffers of scenario `name` with `round_trip` as {x}, and those with `queue`."""
    for element in description.split(" ! "):
        factory = element.split()[0]
        if factory.isalnum() and not has_element(factory):
            pytest.skip(f"GStreamer lacks {factory}")
    expected, actual = (
        run_scenario(name, description=description.format(x=x, media=media), **arguments)
        for x in ("queue", round_trip)
    )
    assert expected, "the reference pipeline gave no data"
    return actual, expected


def summarize_scenario_data(buffers, max_size=None):
    return summarize_data(bytes.fromhex("".join(buffer["data"] for buffer in buffers))[:max_size])


@needs_gi
@each_round_trip
def test_byte_range_seek_before_start_matches_queue(round_trip, media):
    description = f"{FILE} name=source ! {{x}}"
    actual, expected = run_scenario_pair(
        "seek_bytes_before_start", description, round_trip, media, start=1000, stop=9000
    )
    assert summarize_scenario_data(expected)[0] == 8000
    assert summarize_scenario_data(actual) == summarize_scenario_data(expected)


# Finite, since an endless source fills a batch that takes the simulator minutes.
SEEKABLE_VIDEO = f"{FILE} ! rawvideoparse format=i420 width=32 height=16 framerate=25/1"


@needs_gi
@each_round_trip
@pytest.mark.parametrize(
    "description",
    [
        f"{SEEKABLE_VIDEO} ! {{x}}",
        f"{SEEKABLE_VIDEO} ! jpegenc ! {{x}} ! jpegdec",
        "filesrc location={media}/audio.wav ! wavparse ! {x}",
    ],
    ids=["raw-video", "jpeg", "raw-audio"],
)
def test_flushing_time_seek_matches_queue(description, round_trip, media):
    start, stop = SECOND // 5, SECOND * 3 // 5
    actual, expected = run_scenario_pair(
        "seek_time_after_preroll", description, round_trip, media, start=start, stop=stop
    )
    # wavparse 1.28 reads past `stop`, and a sink renders all of a buffer that starts before it.
    size = None
    if "wavparse" in description:
        with wave.open(str(media / "audio.wav")) as audio:
            size = len(audio.readframes(audio.getframerate() * (stop - start) // SECOND))
    assert summarize_scenario_data(actual, size) == summarize_scenario_data(expected, size)
    assert actual[0]["pts"] == expected[0]["pts"] == start
