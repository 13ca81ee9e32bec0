"""For jobs that change their import: `from keyfold.mrjob import MRJob, MRStep`."""

from keyfold.compat.mrjob import protocol
from keyfold.compat.mrjob.job import MRJob
from keyfold.compat.mrjob.step import MRStep, StepFailedException
from keyfold.compat.mrjob.tools import jobconf_from_env

__all__ = ["MRJob", "MRStep", "StepFailedException", "jobconf_from_env", "protocol"]
