"""A fault strikes at a task boundary, lasts until the run has ended and been checked, and is then healed."""


class Fault:
    """All that is left to chance is drawn here, from the case's own generator, so that a case replays alone."""

    reach = 1.0
    """The part of the job's changes within which it strikes. One that only hinders writes must come early."""
    replicas = 1
    """How many replicas acknowledge a write. Where a failover is forced, only a write that all have is safe."""

    def __init__(self, campaign, job, chance):
        self.campaign, self.job, self.chance = campaign, job, chance
        self.fleet, self.clients = campaign.fleet, campaign.clients
        self.point = chance.randrange(max(1, int(job.changes * self.reach)))
        self.node = chance.choice(self.clients.nodes)
        self.detail = self.node

    def strike(self):
        """Return False to be asked again at the next boundary."""

    def ended(self, result):
        """Return whether the job claims to be done."""
        return result.code == 0

    def heal(self):
        pass
