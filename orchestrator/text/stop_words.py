"""Words that tickets and lessons use whatever they are about."""

from orchestrator.text.terms import terms

EVERYDAY = frozenset(
    terms("""
    able above actual add after again against all allow almost along already always another any anything app
    appear application apply around ask available avoid away back bad based because become before behavior
    behaviour below best better between big both break bring broken bug call cannot care case cause change
    check class clear close code come common contain correct correctly create current currently day decision
    default describe description detail didn different doesn doing don done down due during each early easy
    either else empty end enough ensure error even ever every everything exactly example except exist expect
    extra fail failure false far feature few file find finding first fix follow found full function further
    get give given go goes going good got handle happen hard help here high hold however http https ignore
    implement implementation important improve include incorrect inside instead isn issue itself just keep
    kept know known large last later least leave left less lesson let like line little live long look lot low
    made main make many may maybe mean method might miss module more most move much must name need never new
    next no none not note nothing now number off often ok okay old once one only open option org other
    otherwise out over own part pass per place please possible prefer prevent problem project properly provide
    put quite raise rather read real really reason remember remove report reproduce require result return
    right run same say second see seem set several show side simple since single small some something
    sometimes soon start state stay step still stop such support sure system take task team tell test thank
    thing think those though three through ticket time today too true try turn twice two type under unless
    until up update us use used user usually value version very via want way well whether whole within without
    won work wrong yes yet com www py js ts md txt src
    """)
)
