import pytest
from hypothesis import given

from tests.knowledge.helpers import OAK, chunk, may_see, random_caller, random_chunk, randoms, request
from tidegate.knowledge import KnowledgeUnauthorizedError
from tidegate.knowledge._access import Access, Viewer, is_visible


@given(randoms)
def test_the_rule_agrees_with_its_plain_statement(rng):
    asked, principal = random_caller(rng)
    for each in (random_chunk(rng, "a", ["oak", "oak", "elm", None]) for _ in range(20)):
        access = Access.decode(Access.of(each).encode())
        assert access == Access.of(each)
        assert is_visible(access, Viewer.of(asked, principal)) == may_see(each, asked, principal)


def test_the_stored_form_is_fixed():
    access = Access.of(chunk("a", permissions=["b", "a"], effective_to="2025-01-02", uri="u"))
    assert access.encode() == b'["oak",["a","b"],"internal","retrieved",true,[],null,"2025-01-02"]'


@pytest.mark.parametrize(("account", "principal"), [("elm", OAK), ("oak", None), ("oak", {"account_id": "oak"})])
def test_a_request_needs_a_principal_of_its_own_account(account, principal):
    with pytest.raises(KnowledgeUnauthorizedError):
        Viewer.of(request(account_id=account), principal)
