"""The plugin's exports, elements and documented properties."""

import os
import re
import subprocess

import pytest
from launch import BACKEND, BUILD, SOURCE, cpu_only

ELEMENTS = ["base64enc", "base64dec", "bwtcompress", "bwtdecompress", "gpupngenc"]
ELEMENTS += ["gpupngdec", "gpugzipenc", "gpugzipdec"]
ELEMENTS += ["mazesrc", "mazeparse", "mazesolve", "mazerender"]
# From GStreamer's base classes, which document them.
INHERITED_PROPERTIES = {
    "name",
    "parent",
    "qos",
    "blocksize",
    "do-timestamp",
    "typefind",
    "automatic-eos",
}
INHERITED_PROPERTIES |= {"min-force-key-unit-interval", "max-errors", "discard-corrupted-frames"}
INHERITED_PROPERTIES |= {"automatic-request-sync-points", "automatic-request-sync-point-flags"}
ENV_WITHOUT_BACKEND = os.environ | {"GPF_BACKEND": ""}


@cpu_only
def test_exports_only_its_entry_points():
    table = subprocess.check_output(
        ["nm", "-D", "--defined-only", BUILD / "plugins/libgstgpufilters.so"], text=True
    )
    assert sorted(line.split()[-1] for line in table.splitlines()) == [
        "gst_plugin_gpufilters_get_desc",
        "gst_plugin_gpufilters_register",
    ]


def read_inspected_properties(element):
    """The name and default of each property that gst-inspect-1.0 lists."""
    text = subprocess.check_output(["gst-inspect-1.0", element], text=True, env=ENV_WITHOUT_BACKEND)
    text = text.partition("Element Properties:")[2].partition("\nElement ")[0]
    names_and_bodies = re.split(r"^  ([\w-]+) *: ", text, flags=re.M)[1:]
    defaults = (
        re.search(r'Default: +(?:\d+, )?"?([^\s"]+)', body) for body in names_and_bodies[1::2]
    )
    return {
        name: match[1] for name, match in zip(names_and_bodies[::2], defaults, strict=True) if match
    }


def read_documented_properties(heading):
    """The name and default of each property in the table under a heading of the manual."""
    manual = "".join(page.read_text() for page in (SOURCE / "docs").glob("*.md"))
    section = re.search(rf"^## `?{heading}`?\n(.*?)(?=^#{{1,2}} |\Z)", manual, re.M | re.S)[1]
    tables = re.findall(r"^\| Property .*?\n\n", section + "\n", re.M | re.S)
    return dict(re.findall(r"^\| `([\w-]+)` \| `([^`]*)`", "".join(tables), re.M))


def parse_value(text):
    return int(text, 0) if re.fullmatch(r"0x\w+|-?\d+", text) else text


@cpu_only
@pytest.mark.parametrize("element", ELEMENTS)
def test_the_manual_lists_each_property_with_its_default(element):
    documented = read_documented_properties(element)
    if element != "mazeparse":
        documented |= read_documented_properties("Back ends")
    if element.startswith(("base64", "bwt", "gpugzip")):
        documented |= read_documented_properties("Framing")
    actual = read_inspected_properties(element)
    declared_names = {
        name for name in actual if name not in INHERITED_PROPERTIES or name in documented
    }
    assert {name: parse_value(actual[name]) for name in declared_names} == {
        name: parse_value(default) for name, default in documented.items()
    }


@cpu_only
@pytest.mark.parametrize("element", ELEMENTS)
def test_default_instance_name_is_the_factory_name(element):
    text = subprocess.check_output(["gst-inspect-1.0", element], text=True)
    assert f'Default: "{element}0"' in text or f'Default: "{element}-0"' in text


@cpu_only
def test_registers_exactly_the_documented_elements():
    listing = subprocess.check_output(["gst-inspect-1.0", "gpufilters"], text=True)
    assert sorted(re.findall(r"^  (\w+): ", listing, re.M)) == sorted(ELEMENTS)


def test_gpf_devices_lists_gpus_or_the_error():
    listing = subprocess.check_output(BUILD / "tools/gpf-devices", text=True)
    assert "compute capability" in listing or (BACKEND == "cpu" and "No GPU is usable" in listing)
