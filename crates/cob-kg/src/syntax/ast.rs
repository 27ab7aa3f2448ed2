//! The syntax tree of clauses.

/// A range of bytes in the text that was parsed.
pub type Span = std::ops::Range<usize>;

/// A fact, a rule, or a query without a head.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    /// The conclusion, which `?- body.` lacks.
    pub head: Option<Atom>,
    /// The condition, which a fact lacks.
    pub body: Option<Goal>,
    /// The byte range of the clause.
    pub span: Span,
}

/// A predicate with any number of arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Atom {
    /// The predicate's name, unquoted.
    pub predicate: String,
    /// The byte range of the predicate's name.
    pub predicate_span: Span,
    /// The arguments.
    pub arguments: Vec<Term>,
    /// The byte range of the whole atom.
    pub span: Span,
}

/// An argument with its source location.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// The kind and content of the term.
    pub kind: TermKind,
    /// The byte range of the term.
    pub span: Span,
}

/// The kinds of [`Term`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TermKind {
    /// A word that starts with a capital or `_`.
    Variable(String),
    /// `_`: an anonymous variable, distinct at each occurrence.
    Wildcard,
    /// A name, unquoted.
    Symbol(String),
    /// Bare digits, perhaps after a minus sign. Digits beyond 64 bits make a symbol.
    Integer(i64),
    /// An integer expression, such as `X + 1`. [`parse_query`](crate::syntax::parse_query) never
    /// returns one.
    Arithmetic(Box<Expression>),
}

/// A condition with its source location.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Goal {
    /// The kind and content of the goal.
    pub kind: GoalKind,
    /// The byte range of the goal.
    pub span: Span,
}

/// The kinds of [`Goal`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GoalKind {
    /// `p(a, X)`
    Atom(Atom),
    /// `X < 3`. `X is Y + 1` is parsed as `X = Y + 1`.
    Compare(Term, Comparison, Term),
    /// Two or more goals joined by `,`.
    And(Vec<Goal>),
    /// Two or more goals joined by `;`, which binds less tightly than `,`.
    Or(Vec<Goal>),
    /// `not` or `\+` before a goal.
    Not(Box<Goal>),
}

/// How two terms are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `!=` or `\=`
    NotEqual,
    /// `<`
    Less,
    /// `<=` or `=<`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

impl Goal {
    /// Calls `visit` with each term from left to right, and whether it lies under a negation.
    /// An expression is visited as its operands.
    pub fn for_each_term<'a>(&'a self, visit: &mut impl FnMut(&'a Term, bool)) {
        self.visit_terms(false, visit);
    }

    fn visit_terms<'a>(&'a self, negated: bool, visit: &mut impl FnMut(&'a Term, bool)) {
        match &self.kind {
            GoalKind::Atom(atom) => {
                for term in &atom.arguments {
                    term.for_each_operand(&mut |operand| visit(operand, negated));
                }
            }
            GoalKind::Compare(left, _, right) => {
                left.for_each_operand(&mut |operand| visit(operand, negated));
                right.for_each_operand(&mut |operand| visit(operand, negated));
            }
            GoalKind::And(goals) | GoalKind::Or(goals) => {
                goals.iter().for_each(|goal| goal.visit_terms(negated, visit));
            }
            GoalKind::Not(goal) => goal.visit_terms(true, visit),
        }
    }
}

impl Term {
    /// Calls `visit` with each variable and integer of an expression from left to right, or with
    /// the term itself if it is not an expression.
    pub fn for_each_operand<'a>(&'a self, visit: &mut impl FnMut(&'a Term)) {
        let TermKind::Arithmetic(expression) = &self.kind else { return visit(self) };
        match &**expression {
            Expression::Negate(operand) => operand.for_each_operand(visit),
            Expression::Binary(left, _, right) => {
                left.for_each_operand(visit);
                right.for_each_operand(visit);
            }
        }
    }

    /// The name of the variable, if the term is a named one.
    pub fn variable(&self) -> Option<&str> {
        match &self.kind {
            TermKind::Variable(name) => Some(name),
            _ => None,
        }
    }
}

/// An operation on integers. Its operands are variables, integers or other operations.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    /// `-X`
    Negate(Term),
    /// `X + 1`
    Binary(Term, Operator, Term),
}

/// A binary operator on integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `mod`
    Modulo,
}

impl Operator {
    /// The operator as it is written.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Modulo => "mod",
        }
    }

    pub(super) fn from_char(character: char) -> Option<Self> {
        match character {
            '+' => Some(Self::Add),
            '-' => Some(Self::Subtract),
            '*' => Some(Self::Multiply),
            '/' => Some(Self::Divide),
            _ => None,
        }
    }
}
