vim.filetype.add({ extension = { m2v = 'm2v' } })
