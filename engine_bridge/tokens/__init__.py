"""How an engine declares its tokens, and the parts that its own token code is made of."""
