"""IAM's policy simulator."""

from ..call import Call, serves
from ..errors import AwsError
from ..models import Json
from ..policy.authorize import boundary_of, policies_of
from ..policy.evaluate import Access, evaluate, statements
from ..world import Identity
from .common import listing, parse_policy


@serves("iam")
def simulate_principal_policy(call: Call) -> Json:
    arn = call.params["PolicySourceArn"]
    role = call.world.role(arn)
    if not role:
        raise AwsError("NoSuchEntity", f"The entity {arn} cannot be found.")
    return _simulate(call, policies_of(call.world, Identity("simulator", role=arn)), boundary_of(call.world, role))


@serves("iam")
def simulate_custom_policy(call: Call) -> Json:
    return _simulate(call, [], [])


def _simulate(call: Call, policies: list[Json], boundary: list[Json]) -> Json:
    params = call.params

    def given(parameter: str) -> list[Json]:
        return [parse_policy(call, text, "identity") for text in params.get(parameter, [])]

    policies, boundary = policies + given("PolicyInputList"), given("PermissionsBoundaryPolicyInputList") or boundary
    context = {
        each.get("ContextKeyName", ""): each.get("ContextKeyValues") for each in params.get("ContextEntries", [])
    }
    results = [
        _result(policies, boundary, Access(action, resource, context))
        for action in params["ActionNames"]
        for resource in params.get("ResourceArns") or ["*"]
    ]
    return listing(call, "EvaluationResults", results, lambda each: each["EvalActionName"] + each["EvalResourceName"])


def _missing_keys(policies: list[Json], access: Access) -> list[str]:
    """IAM lists the keys of every statement, also of those about other actions."""
    given = {key.lower() for key in access.context}
    tests = [test for statement in statements(policies) for test in statement.get("Condition", {}).values()]
    return sorted({key for test in tests for key in test if key.lower() not in given})


def _result(policies: list[Json], boundary: list[Json], access: Access) -> Json:
    verdicts = [evaluate(policies, access)]
    result: Json = {
        "EvalActionName": access.action,
        "EvalResourceName": access.resource,
        "MissingContextValues": _missing_keys(policies + boundary, access),
    }
    if boundary:
        verdicts.append(evaluate(boundary, access))
        result["PermissionsBoundaryDecisionDetail"] = {"AllowedByPermissionsBoundary": verdicts[1].allowed}
    if any(verdict.explicit_deny for verdict in verdicts):
        return result | {"EvalDecision": "explicitDeny"}
    return result | {"EvalDecision": "allowed" if all(verdict.allowed for verdict in verdicts) else "implicitDeny"}
