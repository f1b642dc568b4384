"""`headwater ci`: what the GitHub action and the GitLab template run."""
