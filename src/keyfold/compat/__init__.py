"""Front ends for jobs that were written for mrjob and for Hadoop Streaming.

Both pass lines of bytes between tasks that each have a folder and an environment. The files here
are what they share.
"""
