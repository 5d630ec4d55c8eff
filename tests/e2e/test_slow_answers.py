"""No click and no answer is lost, in whatever order a busy machine delivers things."""

from playwright.sync_api import expect

from tests.helpers import blank, wait_for

REFRESH = "dispatchEvent(new Event('popstate'))"


def test_neither_a_late_end_of_the_stream_nor_an_answer_during_a_click_loses_anything(
    studio, visit, tmp_path
):
    user = visit(studio, choice={"screen": "library"})
    page = user.page
    user.sees("Installed")
    user.settle()
    held = []

    def hold_a_whole_stream():
        page.route("**/queue/data*", lambda route: held.append((route, route.fetch())), times=1)

    def a_stream_is_held():
        page.wait_for_timeout(50)
        return held

    # The server has ended the stream, but the browser learns so only after its next question.
    hold_a_whole_stream()
    user.click("Add the folder")
    wait_for(a_stream_is_held)
    with page.expect_request_finished(lambda request: "/queue/join" in request.url):
        user.type_into("Dataset", "Smaple")
    page.evaluate("new Promise((done) => requestIdleCallback(done))")
    route, stream = held.pop()
    route.fulfill(response=stream)
    user.sees("no dataset called Smaple")

    # An answer builds the table anew between the press and the release.
    user.settle()
    name = studio.add_dataset(blank(tmp_path / "pressed/a.png").parent)
    page.evaluate(REFRESH)
    user.settle()
    page.get_by_role("button", name=f"Choose {name}", exact=True).hover()
    page.mouse.down()
    page.evaluate(REFRESH)
    user.settle()
    page.mouse.up()
    expect(user.picker("Dataset")).to_have_value(name)
