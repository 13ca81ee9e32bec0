"""The mean rating of each user with enough of them."""

from mrjob.job import MRJob


class UserAverage(MRJob):
    def configure_args(self):
        super(UserAverage, self).configure_args()
        self.add_passthru_arg("--at-least", type=int, default=2)

    def mapper(self, key, line):
        try:
            data = line.split()
            user = int(data[0])
            stars = float(data[2])
        except:
            return
        yield user, stars

    def reducer(self, user, values):
        all_stars = list(values)
        if len(all_stars) >= self.options.at_least:
            yield user, round(sum(all_stars) / len(all_stars), 2)


if __name__ == "__main__":
    UserAverage.run()
