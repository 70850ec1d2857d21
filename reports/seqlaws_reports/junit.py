"""A report as JUnit XML: one test for each target, operation, law and dtype."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from seqlaws.errors import printable
from seqlaws.results import Report, Result
from seqlaws_reports.summary import failure_lines, subject, unique, verdict, why_not_passed


def junit_xml(report: Report) -> bytes:
    root = Element("testsuites", name="seqlaws")
    for target in unique(result.target for result in report.results):
        suite = SubElement(root, "testsuite", name=printable(target))
        properties = SubElement(suite, "properties")
        for name, value in {"seed": report.seed, "profile": report.profile}.items():
            SubElement(properties, "property", name=name, value=printable(str(value)))
        suite.extend(_case(result) for result in report.results if result.target == target)
    # A reader of JUnit takes skipped tests for a pass, so a missing verdict must be an error.
    gaps = [f"no verdict for {subject(target, op)}" for target, op in report.undecided]
    if report.partial or not report.results:
        gaps.append(verdict(report))
    if gaps:
        suite = SubElement(root, "testsuite", name="seqlaws")
        for gap in map(printable, gaps):
            case = SubElement(suite, "testcase", classname="seqlaws", name=gap)
            SubElement(case, "error", message=gap)
    for group in (root, *root):
        tags = Counter(element.tag for element in group.iter())
        counted = {"tests": "testcase", "failures": "failure", "errors": "error"}
        for attribute, tag in (counted | {"skipped": "skipped"}).items():
            group.set(attribute, str(tags[tag]))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _case(result: Result) -> Element:
    classname, name = f"{result.target}.{result.op}", f"{result.law}[{result.dtype}]"
    case = Element("testcase", classname=printable(classname), name=printable(name))
    if result.status == "failed" and result.failure:
        failure = SubElement(case, "failure", message=printable(result.failure.message))
        failure.text = "\n".join(failure_lines([result]))
    elif result.status != "passed":
        SubElement(case, "skipped", type=result.status, message=why_not_passed(result))
    return case
