"""Each user's sessions. A pause of more than a day starts a new one."""

from mrjob.job import MRJob


class UserSessions(MRJob):
    SORT_VALUES = True

    def mapper(self, _, line):
        user, film, stars, timestamp = line.split("\t")
        yield user, (int(timestamp), film)

    def reducer(self, user, events):
        sessions = 0
        last = None
        for timestamp, film in events:
            if last is None or timestamp - last > 24 * 60 * 60:
                sessions += 1
            last = timestamp
        yield user, {"sessions": sessions, "last_film": film}


if __name__ == "__main__":
    UserSessions.run()
