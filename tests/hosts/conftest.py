from tests.sandbox.conftest import demand, provision, shop

__all__ = ["demand", "provision", "shop"]
