"""The semantic model: experts on a document's vector, pooled with the hybrid on its words."""
