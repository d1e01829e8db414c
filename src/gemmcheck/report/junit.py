"""junit.xml is pytest's own. That lists only the tests that ran, so a stopped run gets an error added."""

import re
from typing import Any
from xml.etree import ElementTree

_EMPTY = b'<testsuites><testsuite name="pytest" errors="0" failures="0" skipped="0" tests="0"/></testsuites>'
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(run: dict[str, Any], from_pytest: bytes | None) -> bytes:
    """`from_pytest` is None when the run ended before pytest wrote anything."""
    root = ElementTree.fromstring(from_pytest or _EMPTY)
    suite = root[0]
    for case in suite.findall("testcase"):
        if "name" not in case.attrib:  # the test that was interrupted, which would read as a pass
            suite.remove(case)
    # pytest lists the tests that the time budget cut, as skipped.
    unlisted = set(run["not_run"]) - {test["id"] for test in run["tests"]}
    silent_failure = run["verdict"] == "fail" and suite.get("failures") == suite.get("errors") == "0"
    if unlisted or (run["stopped"] and run["exit_status"] != 0) or silent_failure:
        message = f"incomplete: {run['stopped']}" if run["stopped"] else "the run failed outside its tests"
        case = ElementTree.SubElement(suite, "testcase", classname="gemmcheck", name="the whole run")
        error = ElementTree.SubElement(case, "error", message=_NOT_IN_XML.sub("\ufffd", message))
        error.text = _NOT_IN_XML.sub("\ufffd", "\n".join(f"not run: {name}" for name in run["not_run"]))
        for counter in ("tests", "errors"):
            suite.set(counter, str(int(suite.attrib[counter]) + 1))
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
