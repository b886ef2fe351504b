import html
import json

import numpy as np

from isoloom.pipeline.report_page import Media, Section, Table, write_evaluation
from support.browser_readers import through_javascript


def test_the_page_keeps_names_as_text_and_the_json_stays_strict(tmp_path):
    name = "<script>alert(1)</script>"
    section = Section(name, name, [Table([name], [[name]], name)], [Media("a.png", b"picture", name)])
    report = write_evaluation(tmp_path, name, {"dataset": name}, {"error": float("nan")}, [section])
    text = (tmp_path / "report.html").read_text()
    assert "<script>" not in text and text.count(html.escape(name)) >= 7
    assert "NaN" not in (tmp_path / "report.json").read_text()
    assert report["error"] is None
    assert (tmp_path / "a.png").read_bytes() == b"picture"


def test_an_evaluation_s_report_is_strict_json(page, tmp_path):
    figures = {"id": np.int64(2**63 - 1), "safe": 2**53 - 1, "psnr": [float("inf"), np.float32("nan"), 1.5]}
    write_evaluation(tmp_path, "Title", {}, figures, [])
    report = json.loads(through_javascript(page, (tmp_path / "report.json").read_text()))
    assert [report[name] for name in figures] == [str(2**63 - 1), 2**53 - 1, [None, None, 1.5]]
