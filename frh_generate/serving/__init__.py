"""The whole method behind the OpenAI API, and a comparison of it with a prompt."""
