module {
  func.func @main(%arg0: !torch.vtensor<[?,1,16,16],f32>) -> !torch.vtensor<[?,4],f32> {
    %int36 = torch.constant.int 36
    %0 = torch.vtensor.literal(dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>) : !torch.vtensor<[4],f32>
    %1 = torch.vtensor.literal(dense_resource<torch_tensor_4_8_torch.float32> : tensor<4x8xf32>) : !torch.vtensor<[4,8],f32>
    %int8 = torch.constant.int 8
    %none = torch.constant.none
    %true = torch.constant.bool true
    %int-2 = torch.constant.int -2
    %2 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_5> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %3 = torch.vtensor.literal(dense_resource<torch_tensor_8_8_3_3_torch.float32> : tensor<8x8x3x3xf32>) : !torch.vtensor<[8,8,3,3],f32>
    %int2 = torch.constant.int 2
    %4 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_4> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %5 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_3> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %int-1 = torch.constant.int -1
    %float1.000000e-05 = torch.constant.float 1.000000e-05
    %6 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_2> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %7 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32_1> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %false = torch.constant.bool false
    %int1 = torch.constant.int 1
    %8 = torch.vtensor.literal(dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>) : !torch.vtensor<[8],f32>
    %9 = torch.vtensor.literal(dense_resource<torch_tensor_8_1_3_3_torch.float32> : tensor<8x1x3x3xf32>) : !torch.vtensor<[8,1,3,3],f32>
    %int0 = torch.constant.int 0
    %10 = torch.aten.size.int %arg0, %int0 : !torch.vtensor<[?,1,16,16],f32>, !torch.int -> !torch.int
    %11 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %12 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %13 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %14 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %15 = torch.aten.convolution %arg0, %9, %8, %11, %12, %13, %false, %14, %int1 : !torch.vtensor<[?,1,16,16],f32>, !torch.vtensor<[8,1,3,3],f32>, !torch.vtensor<[8],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[?,8,16,16],f32>
    %16 = torch.aten.add.Scalar %6, %float1.000000e-05, %int1 : !torch.vtensor<[8],f32>, !torch.float, !torch.int -> !torch.vtensor<[8],f32>
    %17 = torch.aten.sqrt %16 : !torch.vtensor<[8],f32> -> !torch.vtensor<[8],f32>
    %18 = torch.aten.reciprocal %17 : !torch.vtensor<[8],f32> -> !torch.vtensor<[8],f32>
    %19 = torch.aten.mul.Scalar %18, %int1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8],f32>
    %20 = torch.aten.unsqueeze %7, %int-1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8,1],f32>
    %21 = torch.aten.unsqueeze %20, %int-1 : !torch.vtensor<[8,1],f32>, !torch.int -> !torch.vtensor<[8,1,1],f32>
    %22 = torch.aten.unsqueeze %19, %int-1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8,1],f32>
    %23 = torch.aten.unsqueeze %22, %int-1 : !torch.vtensor<[8,1],f32>, !torch.int -> !torch.vtensor<[8,1,1],f32>
    %24 = torch.aten.sub.Tensor %15, %21, %int1 : !torch.vtensor<[?,8,16,16],f32>, !torch.vtensor<[8,1,1],f32>, !torch.int -> !torch.vtensor<[?,8,16,16],f32>
    %25 = torch.aten.mul.Tensor %24, %23 : !torch.vtensor<[?,8,16,16],f32>, !torch.vtensor<[8,1,1],f32> -> !torch.vtensor<[?,8,16,16],f32>
    %26 = torch.aten.unsqueeze %5, %int-1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8,1],f32>
    %27 = torch.aten.unsqueeze %26, %int-1 : !torch.vtensor<[8,1],f32>, !torch.int -> !torch.vtensor<[8,1,1],f32>
    %28 = torch.aten.mul.Tensor %25, %27 : !torch.vtensor<[?,8,16,16],f32>, !torch.vtensor<[8,1,1],f32> -> !torch.vtensor<[?,8,16,16],f32>
    %29 = torch.aten.unsqueeze %4, %int-1 : !torch.vtensor<[8],f32>, !torch.int -> !torch.vtensor<[8,1],f32>
    %30 = torch.aten.unsqueeze %29, %int-1 : !torch.vtensor<[8,1],f32>, !torch.int -> !torch.vtensor<[8,1,1],f32>
    %31 = torch.aten.add.Tensor %28, %30, %int1 : !torch.vtensor<[?,8,16,16],f32>, !torch.vtensor<[8,1,1],f32>, !torch.int -> !torch.vtensor<[?,8,16,16],f32>
    %32 = torch.aten.relu %31 : !torch.vtensor<[?,8,16,16],f32> -> !torch.vtensor<[?,8,16,16],f32>
    %33 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
    %34 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
    %35 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %36 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %37 = torch.aten.max_pool2d %32, %33, %34, %35, %36, %false : !torch.vtensor<[?,8,16,16],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[?,8,8,8],f32>
    %38 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %39 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %40 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
    %41 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %42 = torch.aten.convolution %37, %3, %2, %38, %39, %40, %false, %41, %int1 : !torch.vtensor<[?,8,8,8],f32>, !torch.vtensor<[8,8,3,3],f32>, !torch.vtensor<[8],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[?,8,6,6],f32>
    %43 = torch.aten.relu %42 : !torch.vtensor<[?,8,6,6],f32> -> !torch.vtensor<[?,8,6,6],f32>
    %44 = torch.prim.ListConstruct %int-1, %int-2 : (!torch.int, !torch.int) -> !torch.list<int>
    %45 = torch.aten.sum.dim_IntList %43, %44, %true, %none : !torch.vtensor<[?,8,6,6],f32>, !torch.list<int>, !torch.bool, !torch.none -> !torch.vtensor<[?,8,1,1],f32>
    %46 = torch.aten.div.Scalar %45, %int36 : !torch.vtensor<[?,8,1,1],f32>, !torch.int -> !torch.vtensor<[?,8,1,1],f32>
    %47 = torch.prim.ListConstruct %10, %int8 : (!torch.int, !torch.int) -> !torch.list<int>
    %48 = torch.aten.view %46, %47 : !torch.vtensor<[?,8,1,1],f32>, !torch.list<int> -> !torch.vtensor<[?,8],f32>
    %49 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
    %50 = torch.aten.permute %1, %49 : !torch.vtensor<[4,8],f32>, !torch.list<int> -> !torch.vtensor<[8,4],f32>
    %51 = torch.aten.mm %48, %50 : !torch.vtensor<[?,8],f32>, !torch.vtensor<[8,4],f32> -> !torch.vtensor<[?,4],f32>
    %52 = torch.aten.mul.Scalar %51, %int1 : !torch.vtensor<[?,4],f32>, !torch.int -> !torch.vtensor<[?,4],f32>
    %53 = torch.aten.mul.Scalar %0, %int1 : !torch.vtensor<[4],f32>, !torch.int -> !torch.vtensor<[4],f32>
    %54 = torch.aten.add.Tensor %52, %53, %int1 : !torch.vtensor<[?,4],f32>, !torch.vtensor<[4],f32>, !torch.int -> !torch.vtensor<[?,4],f32>
    return %54 : !torch.vtensor<[?,4],f32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_4_torch.float32: "0x040000008EE2B03EACF211BFDAC40F3EBDF8DD3E",
      torch_tensor_4_8_torch.float32: "0x040000002668C8BE4E7A593EBC79923DD65B093F060008BF4F0F723FA5CF80BFB509573B890018BF5351703E2B6B983CE5D7FC3E58CB02BFFFD8F5BE943D673F38D197BBFE3C5F3FFB20ECBD052922BEADEFDF3DAC4F423E3E6675BED73B34BF58069B3D553AC03EAE48673E7A90B33C6F6B46BF1B60543F3844303FBFF30F3F37316EBF",
      torch_tensor_8_torch.float32_5: "0x0400000046A6173EFEEC3DBC389934BE1C7926BEAD459E3EA1D0F53D2D07B93D19AA5ABE",
      torch_tensor_8_8_3_3_torch.float32: "0x04000000CAF1C4BECA71D43EFB8EF83E002EBDBE1023673E2FD6B63EB032D3BEA831D53DA68CF63EF76DDCBEF236CA3EF530B73DD67E96BEF7CB903E364A17BD9B9A0EBFE005823EB0A8603E4448FABE8D5087BE3A66E63EB28E81BEC61D90BE93B51A3E09A1C9BE5B0EA2BE7D91273E8F1BC13C3871D93E252A76BE1E1080BCCBCCEE3E5F723FBE2FC9E63CFC1F023F1A5257BE8A7C553EE1CB58BE64A3B4BE59B9163E7D31D8BD4384C3BEB4DC863E913E913C208F0CBFFFF186BEB8DAD6BE4AEBB53E69892EBDC166D3BE81BC813E6F14EC3DFCC4E5BE6264773EDF93083F0C19B43E04C4D8BEE3BBCF3EE6EABC3EDA4993BE8871033FBFF6DA3E518099BE8151163EFE3606BF18477D3D0EF9A63E1CA5CDBE72AE8EBD21F0873E5369F1BE725C54BE0C7713BEB13863BD4BF866BDBB5F6FBEFBD53EBD6E6B59BEE87F14BE41EB2BBE423B12BE48AE12BE4D4767BEA62F63BE3234D03D16DAF2BDF6CE31BEC971283EF79A67BE902103BED4DE86BC72352CBE6F3460BC7C909EBD18E567BE65883ABD98E908BE23398A3D43E1D3BCD0815CBE1713DCBDDB4014BE653913BD7799B2BDCAFF81BDA5BBA0BDD80118BECA5D14BEB26F5EBE9B6366BD3A5BD9BC71A821BD8B1C50BE5535EBBDCF0E50BE446B3DBEAC4E41BE837DA3BD84E542BE403DFBBDEFD1EBBDF3C534BDFC3556BEB7D54DBE040F41BE92131ABDE55D26BE568FA9BC34B29EBDF768D7BD31C5F7BDC3D712BEC8B0D7BD1B8B16BE59ABF7BD852DD7BD066259BEDC3C3ABEBE4FCCBC84EC5CBED9A603BE89C766BB23C99EBD9623EFBD879163BE4DD17CBDB3F150BE803C1DBEE07823BE66DA0CBE2355F3BDB097BBBC67D7D7BD52506EBC14A944BD134847BEBE19313E454A50BEEA1E2EBED4FBAEBD2D47A6BDF1CB01BDC7D521BE2596F5BD426E73BDBFB16FBEC9F20EBD57C75EBE991FF93DC5800FBEDB853ABE3612D6BD888BB9BC95421EBEC7A142BE109E27BE1C9872BE560689BDB9F134BE4A854BBEBA8040BE9B6456BDC4DE3A3EB6E5F2BC066D9EBDD14923BEC4B51CBEA9AAAEBDA344BEBC3D59B4BDD21534BEFDB633BEB0156DBEA6D3C1BD95B53EBE3B3C763CF74989BC525A49BE02B708BEBCD2B0BD1C48EEBD0C304CBE31885CBE8455D6BC9DABCEBDF2F0B6BC777123BE54E0AEBD079516BE465A00BE4F7C44BE4458A4BDCFA9A9BD05F3FABDE41E16BE4A6045BE862C483D4141E33C09274F3D3D7D47BE057703BDA94F093E7D4923BEF6659CBD30785E3DCD30913ED1BCB23E87B99D3EE8E4C83EC125BF3E1E10813EAB037C3E5F74CD3EA859B63EB178AE3E4370D53EEF458D3E93E1D33E4BF0DA3E224BBA3E14E2CF3E63A0DA3E14228F3E3E936ABE4C2E61BEB6458CBE91A187BE44CC6BBE49D083BEC4CFEABECAE5DABEC860AEBE72BAF93E2864EC3E5178A53EAD92C03E2A15EE3EF434003FEC15D43E8B22CC3EC7C2A03E647DAA3E8825F23E9780EF3E067BAD3E6836F23E2C8FD93E66EAEF3EEFB3A23E15B5CE3E8C149ABEBEB98FBE59E4CEBE1BFC4CBE434883BEAB4EA8BE1C5CC7BE65163CBE639EB5BED3118C3ECC0C543EA1CF773E9BD6663E92BBA43E8D1CB03ECF28E93EC04DAF3E0DA5DF3D675D8D3EA643453EBD71953ECC5ABE3E8BFD233E7718B33EB2EA873ED2C81B3E8087C43ECC15B53CCD04FDBD042CC43D6AD83FBE275C89BEA142943D55D223BE954A6FBE63933C3EADF7FDBD32758DBEF700A0BE37D7AFBD4D49B8BE9343BBBEC0D13CBEEBBCCBBE1A55E8BE26FF093FE3AF0D3FA679EC3E3A60CB3EEF23113FB5DA0A3F6F98D63ED085DF3E1A87153FFE2F79BEC598CFBD61714DBEF74187BEFD3A1BBEB71B1CBE055DB9BE1CB55BBE87057FBDAD74B93C8885B0BE2027A3BEFC8BD0BCCF4D97BE2CCD93BEFE920B3E02C456BEE79ECBBED019F13E25080A3FF7450B3FF004AE3ECD3DEC3E9940C73EB4B75D3E3FF2043FD243C53E3114D5BDFEBAEE3D0A2D72BE67F192BD51B5B9BDA2F368BE1942C1BD97C1B83D72CEC2BEE9090DBF07DFE3BEA1F5E6BEA2E8473C39A141BEF8FAFA3CCA7E54BE266D4FBE93CF02BE1D1D07BFBC95ABBEF5D3D6BE21AE823E4FFEB43D4D5353BE3AACB13E1275583E20B9C63E49E148BEC286BD3DEDEA7D3DCF1FECBE4714C8BE592907BF69272D3F9F33D33E53C9933E98537A3EB0961CBE837DD6BE455C163F96B4163F642E163F96C8983D2A9AAA3E4996DA3ED0D8543EE6F3313EBF3ED73DEF44023E7B6EB13DC85ED93E95A01FBFE13BDABEE57BE8BEFC321ABD2187623DE523BF3EDB69FEBE376702BFF456FFBEE651953EC052F83DF5E2F3BD5900233ED9B7DBBE80D6F9BE6806A43E13FEA93E6AC75D3E44682B3EE7F40A3F95B0253F21138C3E0DE1BA3E158C0D3F032EB2BE9594BDBE6F2FC3BE72F485BB09121BBEF2110BBE9984E93D3DE2B7BE2E8793BD24D4BEBD5646CB3D08E3203EACE1EC3D169DF43EF8B7043D178E7DBD1A51A2BE3415C33C05C906BF3F562DBD71CD043F9361453D9865D03E94DF86BEC6F1D83EAB54B9BDC3CF17BF7F69A0BEEDE28FBE7AE2833EC96B0ABFFC9DB73CA84FC83E418996BEDBBCEEBDFAC7033F1A677EBD7455ACBE74B7673D0094133FD78CFEBD8AACF6BED7CB54BEB169013F2A17A73E6C3AAD3E5F3BB43DC4E804BFBA99D43E11E0A8BE7AD37FBE6954EE3E5791A53EB2010CBF3AFCAB3DA63D68BED471DD3DFC1E00BF6330533D0CBA233FA19498BEFA3A293E7BB4113F2C418BBE5C1636BD4216C43E347D6A3EE2B903BF0B70AABEB57EE23ECA0BA33E433FF1BEDBCACA3E432F8E3D5FF9B3BE7465CFBEDE7DBBBEF0FBE63EFB18F83C854E543D2C02533ED3724DBC4941873E2D25C63E87D4BA3D7942A5BCB5453FBB895EF63EF3E23A3EC8B3F13EB5BB5A3ED6D8093F9230053F57E9EB3E0EFF2B3E4FCB443E78492C3E082B523DC8BF4CBDCEB7D83D78EF263E62EB003E34C6873E1C31C33ECEC9453E1FE3A8BE17C119BE64D389BEB3A453BEB7FF8DBD0C8133BEF5249EBE24B74ABECFB84BBE0DBCC43EB8B6013F947CDD3EED18163EB51A843EDE72BD3D8829713E0C9FA53D4732AA3E07E9D03E4D68DF3E5570AF3D9B428B3EBF2D293E850F653EF37C433ED48FC03EA26D3B3E6E298FBE15D824BE4F7304BE1E4984BDCD79A6BD46B183BE587E9FBE439423BD9D8D81BEDB475B3E1E8A393E22BFFBBC6140093EB093EDBD09CE833D20B860BDE32693BCB3F6383E",
      torch_tensor_8_torch.float32_4: "0x0400000082AC433D2A70083E2558D4BD35C8413E436716BE4B8718BEF9FD553ECFA835BD",
      torch_tensor_8_torch.float32_3: "0x04000000C644BB3F3315C93F001DC13FADF0C43F16C2C63FF556C53F5795C13F686ABA3F",
      torch_tensor_8_torch.float32_2: "0x0400000029D9703FE4F7463F3D825F3F5D298B3FCF4E883F0E4D813F5124693F13344E3F",
      torch_tensor_8_torch.float32_1: "0x04000000A39EE63D61EF763E1090643E1446C43E5E57183D5EF18BBE2C72EB3C18B893BD",
      torch_tensor_8_torch.float32: "0x0400000070BEEB3D61197E3E495E623E7EBCC83EE5C91E3DD8898FBE0442013D4D14A5BD",
      torch_tensor_8_1_3_3_torch.float32: "0x04000000E890CBBE89AF4ABD5A51403E8E0ACABEC1FF07BD6AECE83EEA1DC3BE1D2845BB8EC8D23E6E1FC8BEB91CB9BE094470BE044565BED3F7A3BDFDA29D3D15A94ABEC2ED053DDD5D003FCD9919BFACA959BE5C863EBD871122BDFC155A3D174FC73E20008B3E44D26F3E7AE3CC3EC47D22BFCC8BCCBEAC076C3EFFBC473DD27004BE0D932ABE856AA13E6B8C77BEB0C935BF2D07A83EEDBF843E58443F3D4F76C43EE5FE1D3C36C8C4BE3ABE25BE3E03B7BE75311DBF899405BFDEB90CBE94BAA43EB6CA1C3E80CF903E08D4F33E30CE853EECB9863E690F273E4205873CC36998BE5595B8BE727D263E6B87A4BD6540BFBE6CA4DD3E4458A63D8E6BF2BE389914BD9DD8033E4F1E913E0820E73E8A068B3E2EFFC53E4D66923E0C6646BD8299B2BE"
    }
  }
#-}
