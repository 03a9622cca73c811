"""The proof: from a guess at α to an `Optimum`, in exact or ball arithmetic."""
