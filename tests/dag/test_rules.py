"""What every rule must declare, read from the rule files."""

import re

import pytest
import yaml
from support import ROOT

from cohortatlas.methods import METHODS, declared

TEXT = "\n".join(path.read_text() for path in sorted(ROOT.glob("workflow/rules/*.smk")))
RULES = dict(re.findall(r"^(?:rule|checkpoint) (\w+):\n((?: .*\n)+)", TEXT, re.MULTILINE))
SCRIPTS = {
    rule: found[1] for rule, body in RULES.items() if (found := re.search(r'/scripts/(.+)"', body))
}
STEPS = {step.name: method for method in METHODS for step in declared(method).steps}


def test_every_declared_step_has_a_rule_of_its_name():
    wired = re.findall(r'Wiring\(plan, "(\w+)", "(\w+)"\)\s+rule (\w+):', TEXT)
    assert sorted(wired) == sorted((method, name, name) for name, method in STEPS.items())
    assert {rule for rule, script in SCRIPTS.items() if script == "run_step.py"} == set(STEPS)


def test_every_script_belongs_to_a_rule():
    written = {str(path.relative_to(ROOT / "scripts")) for path in ROOT.glob("scripts/**/*.py")}
    assert set(SCRIPTS.values()) == written


def test_no_input_is_ancient():
    """When the job behind such an input reruns, Snakemake overlooks changes in all that follows."""
    assert "ancient(" not in TEXT


# compile_umap only fills a cache, on which no result depends.
@pytest.mark.parametrize("rule", sorted(SCRIPTS.keys() - {"compile_umap", *STEPS}))
def test_a_rule_fingerprints_its_own_script(rule):
    assert re.findall(r'(?:source_of|method_source)\(\s*"([^"]+)"', RULES[rule]) == [SCRIPTS[rule]]


@pytest.mark.parametrize("rule", SCRIPTS)
def test_a_rule_says_what_it_needs_of_a_cluster(rule):
    assert re.search(r"\*\*(LIGHT|HEAVY|ON_GPU|SIMULATING)\b", RULES[rule])


def test_the_profile_bundles_only_rules_that_exist_and_need_no_gpu():
    profile = yaml.safe_load((ROOT / "workflow/profiles/slurm/config.yaml").read_text())
    assert [rule for rule in profile["groups"] if "ON_GPU" in RULES[rule]] == []
