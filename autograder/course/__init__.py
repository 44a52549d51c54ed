"""The instructor's tools: hand out, collect, grade a class, and return grades. Never handed out."""
