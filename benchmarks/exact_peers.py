"""Other exact solvers on the instances, and the independent answers that all are checked against.

An adapter converts an instance and returns a function that solves it, to an absolute error `eps`.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

CAP = 10**7


def owners(m):
    return np.repeat(np.arange(m.Q.shape[1]), np.diff(m.state_ptr))


def uniform_chain(m):
    weight = 1 / np.diff(m.state_ptr)[owners(m)]
    mix = sparse.csr_matrix((weight, np.arange(len(m.R)), m.state_ptr))
    return mix @ m.Q, mix @ m.R


def system(P, discount):
    return sparse.identity(P.shape[0], format="csr") - discount * P


def reference(m, kind):
    """Values with a Bellman residual of at most 1e-12 max|V|, so an error of 1e-9 or less."""
    if kind == "uniform":
        Q, R = uniform_chain(m)
        m = m._replace(state_ptr=np.arange(len(R) + 1), Q=Q, R=R)
    starts, owner, v = m.state_ptr[:-1], owners(m), np.zeros(m.Q.shape[1])
    for _ in range(5000):
        q = m.R + m.discount * (m.Q @ v)
        best = np.maximum.reduceat(q, starts)
        residual, size = abs(best - v).max(), abs(best).max()
        if residual <= 1e-12 * size:
            return v
        greedy = np.minimum.reduceat(np.where(q == best[owner], np.arange(len(q)), len(q)), starts)
        P, r = m.Q[greedy], m.R[greedy]
        A = system(P, m.discount)
        if kind == "optimal" and residual > 1e-8 * size:
            for _ in range(50):
                v = r + m.discount * (P @ v)
            gap = best if not v.any() else r - A @ v
            v = v + (np.median(gap) / (1 - m.discount) if np.ptp(gap) < 0.1 * abs(gap).max() else 0)
        elif P.nnz < 6 * len(v) or len(v) < 10_000:
            v = v + linalg.spsolve(A.tocsc(), r - A @ v)
        else:
            v = v + linalg.gmres(A, r - A @ v, rtol=1e-9, restart=40, maxiter=50)[0]
    raise RuntimeError("the reference did not converge")


def quantecon(m, eps, method, k=20, dense=False):
    from quantecon.markov import DiscreteDP

    ddp = DiscreteDP(m.R, m.Q.toarray() if dense else m.Q, m.discount, owners(m), m.a_indices)
    return lambda: ddp.solve(method, k=k, epsilon=2 * eps, max_iter=CAP).v


def storm(m, eps, method):
    """`disc` is Storm's own discounting. `topo` discounts by a sink, and has no guarantee."""
    import stormpy as sp

    n, Q, starts = m.Q.shape[1], m.Q, m.state_ptr[:-1]
    shift = min(0.0, m.R.min())  # Storm takes no negative rewards, and so starts from below
    R, goal = m.R - shift, f"Cdiscount={m.discount}"
    if method != "disc":
        leak = np.full((len(R), 1), 1 - m.discount)
        Q = sparse.bmat([[m.discount * Q, leak], [None, np.ones((1, 1))]], format="csr")
        R, starts, goal = np.append(R, 0.0), m.state_ptr, 'F "sink"'
    Q = Q.tocoo()
    builder = sp.datastructures.SparseMatrixBuilder[float](
        rows=Q.shape[0],
        columns=Q.shape[1],
        entries=Q.nnz,
        has_custom_row_grouping=True,
        row_groups=len(starts),
    )
    builder.add_next_values(Q.row.tolist(), Q.col.tolist(), Q.data.tolist(), starts.tolist())
    labels = sp.models.StateLabeling(Q.shape[1])
    for label, state in (("init", 0), ("sink", Q.shape[1] - 1)):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    rewards = {
        "r": sp.models.SparseRewardModel[float](optional_state_action_reward_vector=R.tolist())
    }
    model = sp.models.SparseMdp[float](
        sp.models.SparseModelComponents[float](builder.build(), labels, rewards)
    )
    formula, env = sp.parse_property(f"Rmax=? [{goal}]"), sp.Environment()
    solver, methods = env.solver().min_max(), sp.environments.MinMaxMethod
    solver.method = methods.TOPOLOGICAL if method == "topo" else methods.VALUE_ITERATION
    solver.relative_termination_criterion = False
    solver.precision = sp.Rational(eps * (1 - m.discount) if method == "topo" else eps)

    def solve():
        values = sp.model_checking(model, formula, environment=env).get_value_vector()
        return np.array(values, dtype=float)[:n] + shift / (1 - m.discount)

    return solve


def scipy_uniform(m, eps, method):
    """The value of the uniform policy, forming its chain included."""

    def solve():
        P, r = uniform_chain(m)
        A = system(P, m.discount)
        if method == "spsolve":
            return linalg.spsolve(A, r)
        if method == "splu":
            tuned = {"permc_spec": "MMD_AT_PLUS_A", "options": {"SymmetricMode": True}}
            return linalg.splu(A.tocsc(), diag_pivot_thresh=0, **tuned).solve(r)
        return linalg.bicgstab(A, r, rtol=0, atol=eps * (1 - m.discount), maxiter=CAP)[0]

    return solve


def storm_property(path, asked, start):
    """One property of a UMB file, by Storm's sound default."""
    import stormpy as sp

    model = sp.build_model_from_umb(str(path))
    target, direction = f'"{asked["target"]}"', asked["direction"] or ""
    way = f'!"{asked["avoid"]}" U {target}' if asked["avoid"] else f"F {target}"
    kind = "P" if asked["kind"] == "probability" else f'R{{"{asked["reward"]}"}}'
    formula, env = sp.parse_property(f"{kind}{direction}=? [{way}]"), sp.environments.sound()
    return lambda: sp.model_checking(model, formula, environment=env).get_value(start)
