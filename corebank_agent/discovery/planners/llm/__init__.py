"""The `llm` planner: a language model on any OpenAI-compatible endpoint."""
