autocmd BufNewFile,BufRead *.slc setlocal filetype=sluice
