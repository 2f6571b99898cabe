import numpy as np
import pytest

from nearkin.reports.cluster_map import lay_out
from tests.browser import browsing
from tests.clusters.corpora import COMPLAINT_TEXTS, planted
from tests.service import refused

MARKUP = "</script><img src=x onerror=alert(1)>"


def report(api, job, **query):
    return api.get(f"/v1/jobs/{job['id']}/report", params=query)


def test_the_saved_page_works_offline_and_text_stays_text(api, tmp_path):
    documents = [
        {"id": f"<b>{row}", "text": f"{text} {MARKUP}", "<i>team": f"<u>{row // 5}", "parity": row % 2, "serial": row}
        for row, text in enumerate(COMPLAINT_TEXTS)
    ]
    (tmp_path / "report.html").write_bytes(report(api, api.run("cluster", [*documents, None], k=3)).content)
    with browsing("file:", viewport={"width": 1200, "height": 1200}) as page:
        page.goto((tmp_path / "report.html").as_uri())
        for chart in ("map", "sizes", "breakdown"):
            page.locator(f"#{chart} canvas").first.wait_for()
        assert page.locator("#breakdown h2").inner_text() == "By <i>team"
        assert page.locator(".cluster").count() == page.locator(".cluster .cloud").count() == 3
        assert MARKUP in page.locator(".cluster li").first.inner_text()

        x, y = page.evaluate("""() => {
            const plot = Bokeh.index.roots[0], {x, y} = plot.model.renderers[0].data_source.data
            const box = plot.el.getBoundingClientRect()
            return [box.x + plot.frame.x_scale.compute(x[0]), box.y + plot.frame.y_scale.compute(y[0])]
        }""")
        page.mouse.move(x, y)
        page.locator(".bk-tooltip-row-value", has_text=MARKUP).first.wait_for(timeout=5000)
        assert page.locator("img, b, i, u").count() == 0


def test_the_reader_may_choose_the_field(api):
    job = api.run("cluster", [{"text": text, "serial": row} for row, text in enumerate(COMPLAINT_TEXTS)], k=3)
    assert 'id="breakdown"' not in report(api, job).text
    assert "Why 3?" in report(api, api.run("cluster", COMPLAINT_TEXTS)).text
    assert "By <bdi>serial" in report(api, job, breakdown="serial").text
    refused(report(api, job, breakdown="colour"), 422, "invalid_parameter", "colour", "serial")


@pytest.mark.parametrize(
    ("texts", "k"), [(["alone"], 1), (["yes", "no", ""] * 2, 3), (list(map(str, range(250))), 250)]
)
def test_odd_clusterings_have_reports(api, texts, k):
    assert report(api, api.run("cluster", texts, k=k)).status_code == 200


def test_the_page_does_not_grow_with_the_documents(api):
    few, many = (len(report(api, api.run("cluster", planted([size] * 8)[0], k=8)).content) for size in (400, 4000))
    assert many < 1.05 * few < 2_500_000


def test_on_the_map_each_point_is_nearest_to_points_of_its_own_cluster():
    sizes = np.array([200, 90, 40, 40, 20, 10])
    texts, topics = planted(sizes.tolist())
    scores = np.random.default_rng(0).random(len(texts))
    points, centres = lay_out(texts, topics, scores, sizes)
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 9 * np.eye(len(texts))
    assert (topics[distances.argmin(axis=1)] == topics).all()
    assert np.corrcoef(np.linalg.norm(points - centres[topics], axis=1)[topics == 0], scores[topics == 0])[0, 1] < -0.9
