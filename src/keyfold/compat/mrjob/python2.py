"""Telling from an error that its code is Python 2, as many of mrjob's jobs are."""

import re

_SIGNS = re.compile(
    r"""
    Missing\ parentheses\ in\ call\ to | multiple\ exception\ types\ must
    | parameters\ cannot\ be\ parenthesized | leading\ zeros\ in\ decimal | ^TabError
    | (\dL\b|<>|\bur['"]|`|\braise\ \w+,|\bprint\ [^(=]).*\n.*\nSyntaxError
    | name\ '(xrange|unicode|unichr|long|basestring|raw_input|reduce|cmp|file|reload)'\ is\ not
    | attribute\ '(iteritems|iterkeys|itervalues|has_key|izip|imap|maxint|setdefaultencoding)'
    | 'str'\ object\ has\ no\ attribute\ 'decode'
    | module\ named\ '(cPickle|c?StringIO|urllib2|urlparse|sets|ConfigParser|Queue|HTMLParser)'
    | unsupported\ operand.*>>.*builtin_function_or_method
    """,
    re.VERBOSE | re.MULTILINE,
)


def with_hint(message: str) -> str:
    hint = "\nThis looks like Python 2, and keyfold runs Python 3. Port the script first."
    return message + hint * bool(_SIGNS.search(message))
