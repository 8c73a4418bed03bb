import pytest

from tests.torture.plan import cases


@pytest.mark.parametrize("case", list(cases()), ids=str)
def test_case(campaign, say, case):
    line, problems = campaign.run(case)
    say(line)
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
