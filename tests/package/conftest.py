import pytest

SPEC = "# Cart total ignores the coupon\n\n`Cart.total` adds up prices, but the discount is lost.\n"


@pytest.fixture
def packages(project, shop):
    project.demands.open("D-1", spec=SPEC)
    project.demands.open("D-2", title="The receipt email is not sent over SMTP")
    return project.packages
