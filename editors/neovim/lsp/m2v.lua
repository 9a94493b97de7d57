return {
  cmd = { 'm2v', 'lsp' },
  filetypes = { 'm2v' },
  root_markers = { 'base.m2v', '.git' },
}
