"""Models stored in format 1, rewritten as the states of format 2.

Format 1 held the attributes of the classes of version 0.1. Here each such object is a dict of its
fields, with its stored name under "class". A migration turns data into data, and builds no object.
"""

from pbie_bayes.results.format_1 import forecasters, regressors

MIGRATIONS = forecasters.MIGRATIONS | regressors.MIGRATIONS
