" Vim syntax file for Sluice's model language.

if exists('b:current_syntax')
  finish
endif

syntax keyword sluiceKeyword else fn for if in next recur require return while yield
syntax keyword sluiceLogic and not or
syntax keyword sluiceConstant false none true
syntax keyword sluiceType bf16 bool c64 f16 f32 f64 i8 i16 i32 i64 u8

" These words are ordinary names, except in their places.
syntax match sluiceDeclaration /\v%(%(^|[;{])\s*)@20<=<%(const|dim|entry|module|use)\ze\s+%(%(and|if|in|or)>)@![A-Za-z_"]/
syntax match sluiceClause /\v\.@1<!<%(along|as|from|over|with)\ze\s+%(%(along|and|else|for|from|if|in|or|over)>)@!%(\w|["([]|-\d)/
syntax match sluiceClause /\v%(\.|%(<if|[-+*/=,])\s)@3<!<reverse\ze\s+%(%(from|if|with)>|\{)/
syntax match sluiceClause /\v%(<with\s+)@20<=final>/

syntax match sluiceDefinition /\v%(<%(entry|fn|module)\s+)@20<=\h\w*\ze\s*\(/
syntax match sluiceOperator /\v\.\.\.|[-+*/%@&|^~<>=!]/
syntax match sluiceNumber /\v<0x[0-9A-Fa-f_]+|%(<\d[0-9_]*%(\.[0-9_]*)?|[[:alnum:]_.]@1<!\.\d[0-9_]*)%([eE][-+]?\d+)?j?/
syntax match sluiceComment /#.*/ contains=@Spell

syntax region sluiceString start=/"/ end=/"/ oneline contains=sluiceEscape,sluiceInterpolation
syntax match sluiceEscape /\\[{}"\\]/ contained
syntax region sluiceInterpolation matchgroup=sluiceEscape start=/{/ end=/}/ oneline contained
      \ contains=sluiceKeyword,sluiceLogic,sluiceConstant,sluiceType,sluiceOperator,sluiceNumber

highlight default link sluiceKeyword Statement
highlight default link sluiceLogic Keyword
highlight default link sluiceConstant Constant
highlight default link sluiceType Type
highlight default link sluiceDeclaration Keyword
highlight default link sluiceClause Keyword
highlight default link sluiceDefinition Function
highlight default link sluiceOperator Operator
highlight default link sluiceNumber Number
highlight default link sluiceComment Comment
highlight default link sluiceString String
highlight default link sluiceEscape SpecialChar

let b:current_syntax = 'sluice'
