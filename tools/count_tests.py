"""Counts the test cases in Meson's JSON logs, and prints the reasons for skips."""

import json
import re
import sys
from collections import Counter
from pathlib import Path

TAP_RESULT = re.compile(r"^(ok|not ok) \d+.*?(?:# SKIP (.*))?$", re.MULTILINE)


def main(paths: list[str]) -> None:
    passed_count = failed_count = 0
    skip_reasons: Counter[str] = Counter()
    for line in (line for path in paths for line in Path(path).read_text().splitlines()):
        program = json.loads(line)
        results = TAP_RESULT.findall(program["stdout"])
        skip_reasons.update(reason for _, reason in results if reason)
        passed_count += results.count(("ok", ""))
        # A crash, a leak or a timeout fails a program without failing any case.
        failed_count += max(results.count(("not ok", "")), program["result"] not in ("OK", "SKIP"))
    for reason, count in skip_reasons.most_common():
        print(f"skipped {count}: {reason}")
    print(f"{passed_count} passed, {failed_count} failed, {skip_reasons.total()} skipped")


if __name__ == "__main__":
    main(sys.argv[1:])
