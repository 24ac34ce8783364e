"""Stop words: words that say little about a text's subject.

`FILLER` is dropped from all text. `CHATTER` is for matching tickets with code, and `EVERYDAY`, which includes
it, for matching them with prose such as memories. One list would not do: a word such as `class`, `file` or
`user` says nothing in a lesson, but can be the very name of something in code.
"""

import Stemmer


def _stems(words: str) -> frozenset[str]:
    return frozenset(Stemmer.Stemmer("english", 0).stemWords(words.split()))


_ENGLISH = """
    about also am an and are as at be been being but by can could did do does for from had has have he her
    his how if in into is it its me my of on or our she should so than that the their them then there these
    they this those to was we were what when where which while who why will with would you your
"""
_PORTUGUESE = "ao aos como da das de em esta este foi isso mas na nao nas nos pela pelo por que um uma"

#: Function words. They never become terms, so a change here changes every stored index.
FILLER = frozenset(_ENGLISH.split() + _PORTUGUESE.split())

#: Terms that are common in tickets and rare in code. Their rarity among files would give them too much
#: weight.
CHATTER = _stems("""
    able above actual additional all alternatives any because behavior behaviour below blob bug com
    considered context correct correctly currently describe description didn doesn don even example expect
    feature fine fix following github happen hello here hi however http https instead isn issue just know
    like linux ll maybe more need no not noticed one only org originally other please possible posted pr
    probably problem properly re really related reproduce reproduction same see seem since solution some
    something steps still summary sure thanks think tried use ve version want way work wrong www
""")

#: Terms that tickets and lessons use whatever they are about.
EVERYDAY = CHATTER | _stems("""
    add after again against allow almost along already always another anything app appear application apply
    around ask available avoid away back bad based become before best better between big both break bring
    broken call cannot care case cause change check class clear close code come common contain create day
    decision default detail different doing done down due during each early easy either else empty end
    enough ensure error ever every everything exactly except exist extra fail failure false far few file
    find finding first found full function further get give given go goes going good got handle hard help
    high hold ignore implement implementation important improve include incorrect inside itself js keep kept
    known large last later least leave left less lesson let line little live long look lot low made main
    make many may md mean method might miss module most move much must name never new next none note nothing
    now number off often ok okay old once open option otherwise out over own part pass per place prefer
    prevent project provide put py quite raise rather read real reason remember remove report require result
    return right run say second set several show side simple single small sometimes soon src start state
    stay stop such support system take task team tell test thing though three through ticket time today too
    true ts turn twice two txt type under unless until up update us user usually value very via well whether
    whole within without won yes yet
""")

#: A revert whose reason has only these terms says that something went wrong, but not what. `CHATTER` would
#: not serve: "It does not work on Linux" is all `CHATTER`, yet is a real reason.
VAGUE = _stems("""
    added because caused ci commit described details due failing failure fix forthcoming introduced issue
    more need new not now pass patch problem problematic proposed refs regression see several since solution
    some suite test ticket
""")
