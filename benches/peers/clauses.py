"""Parses the positive queries that `cob sample` prints."""

import json
import re

from graphs import Query, join_queries, project_query

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[(),;]|[^\s(),;.]+')

Atom = tuple[str, str, str]
# An atom, or the branches of a union, each of which is a conjunction.
Literal = Atom | list[list["Literal"]]


def parse_query(text: str, entities: dict[str, int], relations: dict[str, int]) -> Query:
    head, _, body = text.partition(":-")
    tokens = TOKEN.findall(body)[::-1]

    def parse_conjunction() -> list[Literal]:
        literals = [parse_literal()]
        while tokens and tokens[-1] == ",":
            tokens.pop()
            literals.append(parse_literal())
        return literals

    def parse_literal() -> Literal:
        if tokens[-1] != "(":
            relation, _, subject, _, target, _ = (tokens.pop() for _ in range(6))
            return relation, subject, target
        branches = []
        while tokens.pop() != ")":
            branches.append(parse_conjunction())
        return branches

    def build_tree(term: str, literals: list[Literal]) -> Query:
        if not term[0].isupper():
            return Query("entity", entities[unquote_name(term)])
        rest = [literal for literal in literals if not contains_variable(literal, term)]
        parts = [
            build_branch(term, literal, rest)
            for literal in literals
            if contains_variable(literal, term)
        ]
        return parts[0] if len(parts) == 1 else join_queries("and", *parts)

    def build_branch(term: str, literal: Literal, rest: list[Literal]) -> Query:
        if isinstance(literal, list):
            return join_queries("or", *[build_tree(term, branch) for branch in literal])
        relation, subject, target = literal
        is_backward = subject == term
        source = build_tree(target if is_backward else subject, rest)
        return project_query(source, 2 * relations[unquote_name(relation)] + is_backward)

    return build_tree(TOKEN.findall(head)[2], parse_conjunction())


def contains_variable(literal: Literal, variable: str) -> bool:
    if isinstance(literal, list):
        return any(contains_variable(inner, variable) for branch in literal for inner in branch)
    return variable in literal[1:]


def unquote_name(token: str) -> str:
    return str(json.loads(token)) if token[0] == '"' else token
