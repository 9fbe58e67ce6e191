"""PBIE Pro's three propositions, as searches for a counterexample.

    P1  P_final lies in [0, 1] for all admissible inputs.
    P2  As n_eff → ∞, P_final → σ(β*ᵀx).
    P3  |P_final − ψ_adj| does not rise with the expert's ECE.

Each search runs the forecaster's own methods, whatever its class, with the user's settings.
`holds` means that the search found no counterexample.
"""
