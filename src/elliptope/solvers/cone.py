"""Projection onto the semidefinite cone, and its derivative. Stacks are projected matrix by matrix."""

from dataclasses import dataclass

from elliptope.core.namespace import Array, Namespace
from elliptope.solvers.dense import LinearMap, eigh, transposed


@dataclass(frozen=True, eq=False)
class Cone:
    """The matrices ``base + V W V'`` where no eigenvalue of W is below `floor`.

    Without a `basis` V, this is simply every matrix whose eigenvalues are at least `floor`.
    """

    xp: Namespace
    floor: float
    basis: Array | None = None
    base: Array | float = 0.0


@dataclass(frozen=True, eq=False)
class Eigensystem:
    """The eigenvectors of a point, and by how much its ascending eigenvalues exceed the cone's floor."""

    cone: Cone
    vectors: Array
    excess: Array

    @classmethod
    def of(cls, cone: Cone, point: Array, *, rough: bool = False) -> "Eigensystem":
        """Decompose a symmetric point, in single precision if `rough`."""
        xp, basis = cone.xp, cone.basis
        if basis is None:
            values, vectors = eigh(xp, xp.astype(point, xp.float32) if rough else point)
            return cls(cone, vectors, values - cone.floor)
        values, vectors = eigh(xp, basis.mT @ point @ basis)
        return cls(cone, basis @ vectors, values - cone.floor)

    def clipped(self) -> tuple[int, int]:
        """Return the least and the greatest number of eigenvalues below the floor, over a stack."""
        xp, below = self.cone.xp, self.excess < 0
        if below.ndim == 1:
            count = int(xp.count_nonzero(below))
            return count, count
        counts = xp.count_nonzero(below, axis=-1)
        return int(xp.min(counts)), int(xp.max(counts))

    def split(self, point: Array) -> "Projection":
        """Project the point that was decomposed."""
        cone, xp = self.cone, self.cone.xp
        if cone.basis is not None:
            root = self.vectors * xp.sqrt(xp.maximum(self.excess, 0.0) + cone.floor)
            matrix = root @ root.mT + cone.base
            return Projection(matrix, matrix - point, self)
        count = self.clipped()[1]
        root = self.vectors[..., :count] * xp.sqrt(xp.maximum(-self.excess[..., None, :count], 0.0))
        push = xp.astype(root @ root.mT, xp.float64, copy=False)
        return Projection(point + push, push, self)

    def smaller_side(self) -> tuple[float, Array, Array, Array]:
        """Return the projection's derivative P as (sign, U, Q, Ω), in single precision.

        In the eigenbasis Q, P keeps the block of the kept eigenvalues, drops that of the clipped ones
        and damps the two others. So it needs the eigenvectors U of one side only. With
        ``M = U (Ω * U'EQ) Q'``, (M + M') / 2 is P(E) if the sign is 1, and E - P(E) if it is -1.
        """
        xp, (fewest, most) = self.cone.xp, self.clipped()
        vectors = xp.astype(self.vectors, xp.float32, copy=False)
        excess = xp.astype(self.excess, xp.float32, copy=False)
        if self.cone.basis is None and fewest + most < excess.shape[-1]:
            sign, side, excess = -1.0, slice(None, most), -excess
        else:
            sign, side = 1.0, slice(fewest, None)
        own = xp.maximum(excess[..., side, None], 0.0)
        other = xp.maximum(-excess[..., None, :], 0.0)
        # A mixed pair appears in M or in M', so it counts twice.
        ratios = own * (1 + xp.sign(other)) / (own + 1e-30 + other)
        return sign, vectors[..., side], vectors, ratios


@dataclass(frozen=True, eq=False)
class Projection:
    """A point split as ``matrix - push``: its nearest matrix in the cone, and a normal to the cone there."""

    matrix: Array
    push: Array
    eigensystem: Eigensystem

    def rescaled(self, factor: float) -> "Projection":
        """Return the projection of ``matrix - factor * push``, which has the same eigenvectors."""
        old = self.eigensystem
        excess = old.cone.xp.where(old.excess < 0, factor * old.excess, old.excess)
        return Projection(self.matrix, factor * self.push, Eigensystem(old.cone, old.vectors, excess))

    def reflection(self) -> tuple[float, LinearMap]:
        """Return a sign and a single-precision map whose product is 2P - I, for the derivative P."""
        xp = self.eigensystem.cone.xp
        sign, near, vectors, ratios = self.eigensystem.smaller_side()
        near_transposed, inverse = transposed(xp, near), transposed(xp, vectors)

        def reflect(change: Array) -> Array:
            rotated = near_transposed @ change @ vectors
            rotated *= ratios
            half = near @ (rotated @ inverse)
            reflected = half + half.mT
            reflected -= change
            return reflected

        return sign, reflect
