"""The page: a file for each screen. No other package imports Gradio."""
