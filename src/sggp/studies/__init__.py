"""The experiments of the two papers, as commands that can be stopped and resumed."""

from sggp.studies.running import STUDIES, StudyResult, study

__all__ = ["STUDIES", "StudyResult", "study"]
