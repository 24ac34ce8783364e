"""Who is asking (`authenticators`, `principal`), and whether they may (`authority`)."""
