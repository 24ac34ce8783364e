"""Which files does a ticket need?"""

from orchestrator.search.files.commits import SimilarDemand
from orchestrator.search.files.ranking import MOST_LEADING, FileHit, leading, likely, locate
from orchestrator.search.files.spans import Span

__all__ = ["MOST_LEADING", "FileHit", "SimilarDemand", "Span", "leading", "likely", "locate"]
