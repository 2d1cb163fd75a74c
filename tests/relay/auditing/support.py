from relay.auditing import audit

LISTED = ("fine", "twice", "twice", "lost", "refused", "stranger")
FINDINGS = [
    ("applied_twice", "twice"),
    ("missing", "missing"),
    ("unrecorded", "lost"),
    ("unrecorded", "refused"),
    ("provider_only", ""),
]


def run(app, records=None, ship=None, **options):
    settings = app.settings(**({"ship": ship} if ship else {}))
    return audit("ship", records, settings=settings, **options)


def found(report):
    return [(finding.kind, finding.key) for finding in report.findings]


def rows(ids):
    return [{"id": f"shp_{n}", "reference": ids[key]} for n, key in enumerate(LISTED)]
