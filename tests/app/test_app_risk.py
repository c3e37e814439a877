"""The calculator and the dashboard, in Chromium."""

import pytest

from cohortatlas.methods.comorbidity_risk.explain import explain

pytestmark = pytest.mark.xdist_group("app")
DISEASES = ["diabetes", "stroke", "<script>"]


def test_the_calculator_gives_a_patient_the_pipelines_risk(visit, site):
    patient = site.patients[site.patients[DISEASES].all(axis=1)].iloc[0]
    visit.open("mortality/calculator")
    visit.choose("[name=sex]", patient["sex"])
    visit.enter("[name=age]", 12)
    assert visit.text("#risks") == "The model is for ages of 40 and over."
    visit.enter("[name=age]", patient["age"])
    assert "in no group" in visit.text("#risks")
    assert visit.text(".warning").startswith("Not given: smoker, sugar.")
    for name in DISEASES:
        visit.click(f"[name=disease][value='{name}']")
    visit.choose("[name=measure0]", str(patient["smoker"]))
    visit.enter("[name=measure1]", patient["sugar"])
    assert visit.text("output") == f"{site.answers('mortality').at[patient.name, 'risk_death']:.1%}"

    measures = patient[["smoker", "sugar"]].to_dict()
    death = explain(site.model("mortality"), *patient[["sex", "age"]], DISEASES, measures)["death"]
    assert f"{death.risk.low:.1%} to {death.risk.high:.1%}" in visit.text(".headline")
    steps = [step for group in death.groups for step in group.path]
    assert len(steps) > len(death.groups) > 0
    assert visit.texts(".path strong") == [f"{step.risk.value:.1%}" for step in steps]
    assert "without <script>" in visit.texts(".contrasts th")
    assert death.horizon in visit.text("#risks h2")
    contrasts = death.contributions + death.lower_levels
    for contrast, cell in zip(contrasts, visit.texts(".contrasts td:last-child"), strict=True):
        assert ("no clear difference" in cell) != contrast.is_clear
        assert f"{100 * contrast.change_low:+.1f} to ".replace("-", "−") in cell

    visit.enter("[name=measure1]", "7,5")
    assert not visit.count("output")
    assert "Write sugar as a number" in visit.text("#risks")


def test_the_dashboard_follows_its_filters(visit, site):
    groups = site.model("mortality").outcomes["death"].groups
    visit.open("mortality/dashboard")
    assert visit.count(".scatter [data-name]") == visit.count("#groups tbody tr") == len(groups)
    assert visit.texts(".bars text") == [str(n) for n in groups.groupby("sex").size()]

    women = groups[groups["sex"] == "F"]
    visit.choose("[name=sex]", "F")
    assert visit.count(".graph g") == len(women)
    # Every combination is kept here, so a group has a line from each of its parents.
    assert visit.count(".graph path") == women.query("n_diseases > 1")["n_diseases"].sum() > 0

    visit.click("[name=disease][value='<script>']")
    visit.enter("[name=most]", 2)
    left = women[women["diseases"].str.contains("<script>") & (women["n_diseases"] <= 2)]
    assert visit.text("#tally strong") == f"{len(left)} of {len(groups)}"
    visit.click(".graph g")
    alone = left.set_index("diseases").loc["<script>"]
    assert visit.text("#chosen").startswith(
        f"<script>: {alone['events']} events among {alone['n']} "
    )
    visit.enter("[name=smallest]", 99999)
    assert "Loosen the filters" in visit.text("#tally")
