"""The app as it is met elsewhere: through a slow tunnel, in German, and in Firefox."""

from app.firefox import ENTER, firefox
from app.forwarding import forwarded
from app.visiting import DESKTOP, PHONE, SETTLED, new_visit
from cohortatlas.app.formats import percent
from cohortatlas.methods.comorbidity_risk.explain import explain

IS_BLURRED = "getComputedStyle(document.querySelector('#risks')).filter.startsWith('blur')"


def risk_of(site, age, sugar=None):
    death = explain(site.model("mortality"), None, age, [], {"sugar": sugar})["death"]
    return percent(death.risk.value)


def test_slow_replies_disturb_no_typing_and_leave_no_stale_answer(shared_tab, site):
    with forwarded(site.url) as tunnel, shared_tab.again(DESKTOP, tunnel.url) as visit:
        page, keys = visit.page, visit.page.keyboard
        visit.open("codes/map")
        with tunnel.holding():
            page.focus("#new_code")
            keys.type("250.0\n401\nA10BA02\n27")
            keys.press("ArrowLeft")
        visit.settle()
        keys.type("7")
        assert visit.value("#new_code") == "277"
        assert [text.split()[0] for text in visit.texts("#held li")] == ["250", "401", "A10BA"]

        visit.open("fever/map")
        with tunnel.holding():
            page.fill("#id", "p7")
            keys.press("Enter")
            page.fill("#value1", "8")
        visit.settle()
        assert [visit.value("#value0"), visit.value("#value1")] == [
            str(site.patients.at["p7", "age"]),
            "8",
        ]
        assert visit.text("#who").startswith("Changed copy of p7")

        visit.open("status/tree")
        with tunnel.holding():
            page.click("#finish")
            assert "The guide is growing" in visit.text("#working")
        visit.settle()
        assert "Nothing is open" in visit.text(".notice")

        visit.open("mortality/calculator")
        visit.fill("#age", 50)
        asked = len(visit.requests)
        with tunnel.holding():
            page.fill("#age", "")
            keys.type("85")
            page.focus("#measure1")
            keys.type("8.25")
            page.wait_for_selector("#working")
            assert page.evaluate(IS_BLURRED)
        visit.settle()
        assert (visit.text("output"), page.evaluate(IS_BLURRED)) == (risk_of(site, 85, 8.25), False)
        assert len(visit.requests) == asked + 2

        tunnel.is_cut = True
        visit.fill("#age", 60)
        assert visit.is_in_sight("#offline")
        assert visit.count("form.stale") == 1
        assert all("Failed to load" in fault for fault in visit.faults)
        tunnel.is_cut, visit.faults[:] = False, []
        visit.click("#retry")
        assert visit.text("output") == risk_of(site, 60, 8.25)


def test_decimal_commas_and_fingers_work_on_a_german_phone(browser, site):
    with new_visit(browser, PHONE, site.url, locale="de-DE", has_touch=True) as visit:
        visit.open("mortality/calculator")
        visit.page.tap("#age")
        visit.type("60,5")
        visit.page.tap("#measure1")
        visit.type("7,5")
        assert visit.text("#glance strong") == risk_of(site, 60.5, 7.5)
        visit.type("00")
        assert "Write 7500 or 7.500" in visit.text("#measure1-says")
        assert "%" not in visit.text("#glance")

        visit.open("fever/map")
        visit.page.tap("#map")
        visit.page.wait_for_selector("#who")
        fingers, top = (
            visit.page.context.new_cdp_session(visit.page),
            visit.page.locator("#map").bounding_box()["y"],
        )
        for kind, apart in (("touchStart", 40), ("touchMove", 80), ("touchMove", 120)):
            points = [{"x": 100 + across, "y": top + 100} for across in (0, apart)]
            fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        visit.page.wait_for_selector("#map.zoomed")


def test_firefox_calculates_maps_and_keeps_the_patient(site, tmp_path):
    def text(selector):
        assert fox.run(SETTLED) == [0, True]
        return fox.run("(wanted) => document.querySelector(wanted).textContent", selector)

    with firefox(tmp_path) as fox:
        fox.call("Navigate", url=site.url.replace("/?", "/mortality/calculator?"))
        fox.type("#age", "60")
        fox.type("#measure1", "7,5")
        assert text("output") == risk_of(site, 60, 7.5)

        fox.call("Navigate", url=site.url.replace("/?", "/codes/map?"))
        fox.type("#new_code", f"250.0{ENTER}A10BA02{ENTER}")
        assert text("#who") == "Typed in: 250, A10BA"
        fox.call("Refresh")
        assert text("#who") == "Typed in: 250, A10BA"
        fox.click("#zoom-in")
        assert fox.run("() => document.querySelector('.dots').viewBox.baseVal.width") == 500
        fox.type("#map", ENTER)
        assert text("#who").startswith("Patient ")

        fox.call("Back")
        assert text("output") == risk_of(site, 60, 7.5)
