"""Teams for fits that run side by side."""

from functools import partial

from nearkin.engine.team import Team


def one_thread_each(team: Team, parts: int) -> list[Team]:
    """Their progress adds up to the team's, and never falls."""
    shares = [0.0] * parts

    def report(part: int, share: float) -> None:
        shares[part] = max(shares[part], share)
        team.report(sum(shares) / parts)

    return [Team(1, partial(report, part)) for part in range(parts)]
