"""The calculator and the dashboard, in Chromium."""

import numpy as np
import pandas as pd
from support import cohort_of, study_of

from app import building
from app.visiting import on_desktop
from cohortatlas.app.forms import Form
from cohortatlas.app.pages import Pages
from cohortatlas.methods.comorbidity_risk.explain import explain

DISEASES = ["diabetes", "stroke", "<script>", "gout"]


@on_desktop
def test_the_calculator_gives_the_pipelines_risk_by_keyboard_alone(visit, site):
    patient = site.patients[site.patients[DISEASES].all(axis=1)].iloc[0]
    visit.open("mortality/calculator")
    visit.tab_to("#sex")
    visit.type(f"{patient['sex']}\t{patient['age']}")
    assert "in no group" in visit.text("#risks")
    assert visit.text(".warning").startswith("Not given: smoker, Glucose <b> (mmol/L).")
    visit.type(f"\t \t \t \t \t{'ny'[patient['smoker']]}\t{patient['sugar']}")
    assert visit.text("output") == f"{site.answers('mortality').at[patient.name, 'risk_death']:.1%}"

    measures = patient[["smoker", "sugar"]].to_dict()
    death = explain(site.model("mortality"), *patient[["sex", "age"]], DISEASES, measures)["death"]
    assert f"{death.risk.low:.1%} to {death.risk.high:.1%}" in visit.text(".headline")
    steps = [step for group in death.groups for step in group.path]
    assert len(steps) > len(death.groups) > 0
    assert visit.texts(".path .rate") == [f"{step.risk.value:.1%}" for step in steps]
    assert "personal" not in visit.text("#risks").lower()
    assert "%" not in "".join(visit.texts(".group summary"))
    assert "without <script>" in visit.texts(".contrasts th")
    contrasts = death.contributions + death.lower_levels
    for contrast, cell in zip(contrasts, visit.texts(".contrasts td:last-child"), strict=True):
        assert ("no clear difference" in cell) != contrast.is_clear
        assert f"{100 * contrast.change_low:+.1f} to ".replace("-", "−") in cell

    # Gout was planted without an effect.
    effects = site.table("mortality", "effects").query("adjusted").set_index("term")
    shown = dict(zip(visit.texts(".effects tbody th"), visit.texts(".effects td"), strict=True))
    words = {n: "{estimate:.2f} {low:.2f} to {high:.2f}".format(**effects.loc[n]) for n in DISEASES}
    assert (shown["stroke"], shown["gout"]) == (
        words["stroke"],
        f"{words['gout']} no clear difference",
    )


def test_implausible_values_get_a_message_at_their_field_and_no_number(real_visit, real):
    visit = real_visit
    visit.open("mortality/calculator")
    assert visit.text("[for=measure5]") == "Creatinine (mg/dL)"
    assert visit.text("#measure5-usual") == "usually 0.5 to 1.6"
    visit.choose("#sex", "F")
    visit.fill("#age", 78)
    visit.click("[value=heart_failure]")
    risk = visit.text("output")
    assert visit.text("#risks h2") == "This patient's risk of death within 5 years"
    assert visit.text(".group .badge") == "confirmed"
    # Normal glucose, HbA1c, creatinine, LDL and HDL in SI units, and then plain mistakes.
    wrong = [*zip(range(3, 8), (5.5, 38, 80, 2.6, 1.3), strict=True), (1, -150)]
    for field, value in [*((f"#measure{n}", v) for n, v in wrong), ("#age", 105), ("#age", 24)]:
        before = visit.value(field)
        visit.fill(field, value)
        assert visit.is_in_sight(f"{field}-says .problem")
        assert "%" not in visit.text("#risks, #glance")
        assert visit.count(".confirm") == (value not in (-150, 24))
        visit.fill(field, before)
    assert visit.text("output") == risk

    visit.follow("nav >> text=Dashboard")
    assert "death within 5 years" in visit.text("#tally")
    visit.click("[name=confirmed]")
    confirmed = real.table("mortality", "groups").query("held_out == 'confirmed'")
    assert sorted(visit.texts("#groups td:nth-child(3)")) == sorted(
        f"{n:,}" for n in confirmed["n"]
    )
    visit.page.go_back()
    visit.settle()
    assert (visit.value("#age"), visit.text("output")) == ("78", risk)


def test_a_very_ill_patient_gets_a_number_once_the_value_is_confirmed(visit):
    visit.open("mortality/calculator")
    visit.tab_to("#age")
    # Neither Enter nor typing on into the next field confirms anything, or is caught by the button.
    visit.type("95")
    visit.press("Enter", "Tab")
    assert visit.count("[name=disease]:focus") == visit.count(".confirm") == 1
    visit.tab_to("#measure1")
    visit.type("31")
    assert visit.is_in_sight("#measure1-says .confirm")
    visit.press("ArrowDown", "Enter")
    assert visit.count("#measure1:focus")
    assert "%" not in visit.text("#risks, #glance")
    visit.click("#age-says .confirm")
    risk = visit.text("output")
    assert "(mmol/L) is far outside the training range" in visit.text("#risks .warning")
    assert "outside the training range" in visit.text("#glance")
    visit.reload()
    assert visit.text("output") == risk

    visit.click("[value=stroke]")
    assert visit.count("output")
    for text in ("35", "31"):
        visit.fill("#measure1", text)
        assert visit.text(".confirm").startswith(f"{text} mmol/L is right")
        assert "%" not in visit.text("#risks, #glance")


def test_the_start_of_a_good_value_gets_its_message_only_when_typing_ends(visit):
    visit.open("mortality/calculator")
    visit.tab_to("#age")
    place = visit.page.locator("#measure1").bounding_box()
    visit.type("7")
    assert visit.page.locator("#measure1").bounding_box() == place
    assert not visit.count("[aria-invalid=true], output")
    visit.press("Enter")
    assert visit.is_in_sight("#age-says .problem")
    visit.fill("#age", 6)
    visit.click("[value=stroke]", delay=50)
    visit.page.wait_for_selector("#age-says .problem")
    assert visit.count("[value=stroke]:checked")
    visit.fill("#age", 60)
    visit.enter("#measure1", 0)
    assert "cannot be right" in visit.text("#measure1-says")
    assert not visit.count(".confirm, output")


def test_a_new_patient_inherits_nothing_and_the_last_one_can_be_had_back(visit):
    visit.open("mortality/calculator")
    visit.fill("#age", 70)
    visit.click("[value=stroke]")
    visit.fill("#measure1", 31)
    visit.click(".confirm")
    risk = visit.text("output")
    visit.click("#clear")
    visit.click("#clear")
    assert visit.value("#age") == visit.value("#measure1") == ""
    assert not visit.count("output, [name=disease]:checked")
    visit.reload()
    visit.click("#earlier button")
    assert not visit.count("output")
    visit.click(".confirm")
    assert visit.text("output") == risk


def test_the_dashboard_follows_its_filters_and_shows_a_groups_parents(visit, site, width):
    groups = site.table("mortality", "groups").query("outcome == 'death'")
    visit.open("mortality/dashboard")
    assert visit.count(".scatter [data-do]") == visit.count("#groups tbody tr") == len(groups)
    assert visit.texts(".bars text") == [str(n) for n in groups.groupby("sex").size()]

    women = groups[groups["sex"] == "F"].set_index("diseases")
    visit.choose("[name=sex]", "F")
    visit.click("[name=disease][value='<script>']")
    visit.click("[name=disease][value=stroke]")
    visit.fill("[name=most]", 2)
    assert visit.text("#tally strong") == f"1 of {len(groups)}"
    visit.tab_to("#groups button")
    visit.press("Enter")
    both = women.loc["stroke+<script>"]
    assert (
        f"{both['held_out_n']} held-out patients the risk is {both['held_out_rate']:.1%}"
        in visit.text("#about")
    )
    boxes = ".graph g" if width > 1000 else ".levels button"
    for name in ("stroke", "<script>", "stroke+<script>"):
        own = f"risk {women.at[name, 'held_out_rate']:.1%}, n = {women.at[name, 'n']:,}"
        visit.page.locator(box := f"{boxes}:has-text('{own}')").scroll_into_view_if_needed()
        assert visit.is_in_sight(box)
    visit.fill("[name=smallest]", "many")
    assert "Write a number" in visit.text("#smallest-says")
    assert not visit.count("#groups")
    assert visit.text("#tally").startswith("No groups are shown until")


def test_a_chosen_group_has_all_its_parents_even_those_without_a_raised_risk(tmp_path):
    rng = np.random.default_rng(0)
    gout, stroke = rng.random((2, 3000)) < 0.3
    # Either disease alone lowers the risk, so that neither is a kept group.
    died = rng.random(3000) < np.select([gout & stroke, gout | stroke], [0.5, 0.05], 0.25)
    patients = pd.DataFrame({"gout": gout, "stroke": stroke, "died": died}) * 1
    study = study_of(cohort_of(patients.assign(age=rng.integers(40, 90, 3000), sex="F")))
    settings = {"diseases": ["gout", "stroke"], "outcomes": {"death": "died"}, "age_bands": [40]}
    building.keep(tmp_path, "risk", study, building.comorbidity_risk(study, **settings))
    page = Pages(tmp_path, "t").page("risk", "dashboard", Form("do=choose&on=g0-0"))
    for name in ("gout", "stroke"):
        n = patients[name][study.rows("train")].sum()
        assert f'<p>{name} <span class="faint">n = {n}, not clearly raised' in page
    assert page.count('class="unkept"') == page.count('<path class="lit"') == 2
