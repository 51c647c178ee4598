"""What a kernel, a contract and a family are. Nothing here knows any one family."""
