"""One line of attribution from several."""


def joined_credits(*credits: str) -> str:
    """Each may itself be a joined line. No credit is given twice."""
    parts = (part.strip() for credit in credits for part in credit.split("; "))
    return "; ".join(dict.fromkeys(filter(None, parts)))
